"""The rivals of the default. Each is told the number of sources; where one or two stand in loud noise, it also tries
with an output to spare.

They are published methods, as bsscli has them or in their public implementations. Those are far slower, and need
`pip install ".[bench]"`.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pyroomacoustics as pra
from scipy.signal import istft, stft

import bsscli
from benchmarks.families import Case

ITERATIONS = 50
NOISY_DB = 15  # SNR
Entrants = Iterator[tuple[str, Callable[[], np.ndarray]]]
Method = Callable[[np.ndarray, int], np.ndarray]  # (frame, bin, channel) to images (frame, bin, source, channel)


def project(y: np.ndarray, x: np.ndarray) -> np.ndarray:
    scale = np.einsum("tfc,tfk->fkc", x, y.conj()) / (np.abs(y) ** 2 + 1e-30).sum(axis=0)[..., None]
    return y[..., None] * scale


def auxiva(x: np.ndarray, sources: int, model: str = "laplace") -> np.ndarray:
    return project(pra.bss.auxiva(x, n_src=sources, n_iter=ITERATIONS, model=model), x)


def ilrma(x: np.ndarray, sources: int) -> np.ndarray:
    basis = np.linalg.eigh(np.einsum("tfc,tfd->fcd", x, x.conj()))[1]
    reduced = x if sources == x.shape[2] else np.einsum("tfc,fck->tfk", x, basis[..., -sources:].conj())
    return project(pra.bss.ilrma(reduced / reduced.std(), n_iter=ITERATIONS, proj_back=False), x)


def fastmnmf2(x: np.ndarray, sources: int) -> np.ndarray:
    return np.moveaxis(pra.bss.fastmnmf2(x / x.std(), n_src=sources, n_iter=ITERATIONS, mic_index="all"), 0, -1)


def cacgmm(x: np.ndarray, sources: int) -> np.ndarray:
    from ssspy.bss.cacgmm import CACGMM

    model = CACGMM(n_sources=sources, record_loss=False, rng=np.random.default_rng(0))
    masks = model(x.T, n_iter=ITERATIONS).T / (x[..., :1] + 1e-30)
    return masks[..., None] * x[:, :, None]


def in_stft(method: Method, size: int, scene: Case, sources: int) -> np.ndarray:
    frames = {"nperseg": size, "noverlap": 3 * size // 4}
    np.random.seed(0)  # pyroomacoustics draws from the global generator
    parts = method(np.ascontiguousarray(stft(scene.mixture, **frames)[2].T), sources)
    loudest = (np.abs(parts) ** 2).sum(axis=(0, 1)).argmax(axis=1)
    y = parts[..., 0] if scene.kind == "room" else parts[:, :, np.arange(len(loudest)), loudest]
    return istft(y.T, **frames)[1][:, : scene.mixture.shape[1]]


def ideal_duet(scene: Case) -> np.ndarray:
    """The most that binary masks can do: they are handed the true directions."""
    x = scene.mixture - scene.mixture.mean(axis=1, keepdims=True)
    directions = np.linalg.lstsq(scene.references.T, x.T)[0]
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    frames = {"nperseg": 1024, "noverlap": 768}
    along = np.einsum("kc,cft->kft", directions, stft(x, **frames)[2])
    return istft(along * (np.abs(along) == np.abs(along).max(axis=0)), **frames)[1][:, : x.shape[1]]


def entrants(scene: Case, public: bool) -> Entrants:
    k, with_outputs = len(scene.references), _public if public else _bundled
    yield "unprocessed", lambda: scene.unprocessed
    if scene.kind == "flat" and k > len(scene.mixture):
        yield "ideal DUET", partial(ideal_duet, scene)
    yield from with_outputs(scene, k)
    if k <= 2 and scene.snr <= NOISY_DB:
        yield from ((f"{name}, one more", run) for name, run in with_outputs(scene, k + 1))


def _bundled(scene: Case, k: int) -> Entrants:
    def run(method: str) -> np.ndarray:
        return bsscli.separate(scene.mixture, scene.rate, method, k, mic=scene.mic).sources

    for method in ["fastmnmf2", *(["auxiva", "ilrma", "fastica"] if k <= len(scene.mixture) else ["cacgmm"])]:
        yield method, partial(run, method)


def _public(scene: Case, k: int) -> Entrants:
    """Every peer that can take the scene, the STFT ones at each window that suits it."""
    from picard import picard
    from sklearn.decomposition import FastICA

    x = scene.mixture
    methods: dict[str, Method] = {"FastMNMF2": fastmnmf2}
    if k <= len(x):
        yield "FastICA", lambda: FastICA(k, random_state=0).fit_transform(x.T).T
        yield "Picard", lambda: picard(x, n_components=k, ortho=False, random_state=0)[2]
        methods |= {"AuxIVA": auxiva, "AuxIVA-Gauss": partial(auxiva, model="gauss"), "ILRMA": ilrma}
    sizes = [n * (2 if scene.rate > 32_000 else 1) for n in ([1024] if scene.kind == "flat" else [2048, 4096])]
    for size in sizes:
        for name, method in methods.items():
            yield f"{name} {size}", partial(in_stft, method, size, scene, k)
    if k > len(x):
        yield f"cACGMM {sizes[0]}", partial(in_stft, cacgmm, sizes[0], scene, k)
