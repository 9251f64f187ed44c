"""The experiments of Fu, Ma, Huang and Sidiropoulos 2015: Tables I to VI and Figs. 9 to 11. See papers.py."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np
import pyroomacoustics as pra

import bsscli
from benchmarks import paper1_printed as printed
from benchmarks.corpus import Corpus
from benchmarks.report import plot, print_table, timed
from bsscli.arrays import Array, decibels, unit
from bsscli.bss.mmse import mmse
from bsscli.dsp.covariance import denoised, diagonal, local_covariances, mean_covariance
from bsscli.dsp.stft import Stft
from bsscli.kernels.threads import at_most
from bsscli.methods import bgwedge, cluster, fastica, ffdiag, parafac_sd, prospa, spa, volmin_ao, volmin_sisal
from bsscli.scoring.metrics.measures import best_pairing, mixing_error
from bsscli.simulate.rooms import PRESETS
from bsscli.simulate.scene import Scene

RATE = 16_000
SNRS = (0, 10, 20, 30, 40)
SIZES = (2, 4, 6, 8, 10)
ESTIMATORS = {
    "spa": spa.spa,
    "prospa": prospa.prospa,
    "volmin-ao": volmin_ao.volmin_ao,
    "volmin-sisal": volmin_sisal.volmin_sisal,
    "cluster": partial(cluster.cluster, options=cluster.Options()),
    "ffdiag": ffdiag.ffdiag,
    "bgwedge": bgwedge.bgwedge,
    "parafac-sd": parafac_sd.parafac_sd,
}
FRAMES = {"fft_size": 2048, "hop": 512}
AUTO_TRIALS = 5  # auto takes far longer than an estimator, so it runs on the first trials only
Results = dict[str, list[list[float]]]  # for each method: for each setting, the figure of each trial


@dataclass(frozen=True)
class Setting:
    channels: int = 6
    sources: int = 5
    snr: float = 10
    frame: int = 400
    seconds: float = 6
    kind: str = "speech"


class Trial:
    """One mixture of section VI-A: a Gaussian matrix with unit columns, sources of unit power, and white noise."""

    def __init__(self, corpus: Corpus, setting: Setting, seed: int) -> None:
        rng = np.random.default_rng(seed)
        self.setting, self.mixing = setting, unit(rng.standard_normal((setting.channels, setting.sources)))
        self.signals = corpus.clips(rng, setting.kind, setting.sources, setting.seconds, RATE)
        clean = self.mixing @ self.signals
        self.noise = np.mean(clean**2) * 10 ** (-setting.snr / 10)  # eq. 28
        self.x = clean + np.sqrt(self.noise) * rng.standard_normal(clean.shape, np.float32)

    @cached_property
    def covariances(self) -> Array:
        return denoised(local_covariances(self.x, self.setting.frame))[0]

    def estimate(self, name: str) -> Array:
        """The mixing matrix by one of ESTIMATORS or PROBES, or by "method" or "method, domain" through the API."""
        sources = self.setting.sources
        if name in ESTIMATORS:
            return ESTIMATORS[name](self.covariances, sources)
        if name in PROBES:
            return prospa.prospa(PROBES[name](self), sources)
        if name == "fastica":
            return fastica.fastica(self.x.astype(np.float32), sources, fastica.Options())
        method, _, domain = name.partition(", ")
        options = {"frame": 100} if domain == "stft" else {}
        options |= {} if method == "auto" else FRAMES
        return np.array(
            bsscli.separate(self.x, RATE, method, sources, domain or "stft", **options).report["mixing_matrix"]
        )

    def sinr(self, estimate: Array) -> float:
        """The mean over the outputs of MMSE unmixing, in dB."""
        unmixing = mmse(unit(estimate), mean_covariance(self.x), np.array(self.noise))
        powers = (unmixing @ self.mixing).T ** 2  # (source, output)
        ratios = decibels(powers / (powers.sum(axis=0) - powers + self.noise * np.sum(unmixing**2, axis=1)))
        return float(ratios[np.arange(len(ratios)), best_pairing(ratios)].mean())


def uncorrelated(trial: Trial) -> Array:
    """Covariances that follow eq. 2 exactly, from the sources' true powers."""
    powers = diagonal(local_covariances(trial.signals, trial.setting.frame))
    return trial.mixing * powers[:, None] @ trial.mixing.T


def unlevelled(trial: Trial) -> Array:
    """The covariances of section VI-B, without the scaling that the stft domain adds."""
    covariances = local_covariances(Stft(*FRAMES.values()).forward(trial.x).transpose(2, 0, 1).copy(), 100).real
    return covariances.reshape(-1, *covariances.shape[-2:])


PROBES = {"prospa, time, no cross-correlation": uncorrelated, "prospa, stft, not levelled": unlevelled}


def sweep(corpus: Corpus, settings: Sequence[Setting], names: Iterable[str], trials: int) -> dict[str, Results]:
    """Each method's "mse", "sinr" and CPU time in "ms". Every setting has the same seeds."""
    found: dict[str, Results] = defaultdict(lambda: defaultdict(lambda: [[] for _ in settings]))
    for at, setting in enumerate(settings):
        for seed in range(trials):
            trial = Trial(corpus, setting, seed)
            _ = trial.covariances  # as in the paper, the times leave these out
            for name in [*names, *["auto"] * (seed < AUTO_TRIALS)]:
                with at_most(1):
                    seconds, estimate = timed(partial(trial.estimate, name), 1, time.process_time)
                found["ms"][name][at].append(1e3 * seconds)
                found["mse"][name][at].append(mixing_error(trial.mixing, estimate))
                if setting.sources <= setting.channels and trial.noise:
                    found["sinr"][name][at].append(trial.sinr(estimate))
    return found


@cache
def sabine_responses(t60: float) -> list[Array]:
    """The paper's room, with walls that absorb what Sabine's formula says, as the image method is usually set up."""
    geometry = PRESETS["fu2015"]
    absorption, order = pra.inverse_sabine(t60, geometry["size"])
    box = pra.ShoeBox(geometry["size"], fs=RATE, materials=pra.Material(absorption), max_order=order)
    for place in geometry["at"]:
        box.add_source(place)
    box.add_microphone_array(np.transpose(geometry["mics"]))
    box.compute_rir()
    taps = max(len(h) for mic in box.rir for h in mic)
    return [np.stack([np.pad(h, (0, taps - len(h))) for h in source]) for source in zip(*box.rir, strict=True)]


def rooms(corpus: Corpus, decays: Sequence[int], trials: int) -> Results:
    found: Results = defaultdict(lambda: [[] for _ in decays])
    for at, decay in enumerate(decays):
        for seed in range(trials):
            talkers = corpus.clips(np.random.default_rng(seed), "speech", 5, 10, RATE)
            scene = bsscli.room(talkers, RATE, responses=sabine_responses(decay / 1000))
            sirs = {name: sir(scene, name) for name in [*printed.TABLE_6, *["auto"] * (seed < AUTO_TRIALS)]}
            sirs["volmin-ao, measured T60"] = sir(
                bsscli.room(talkers, RATE, preset="fu2015", t60=decay / 1000), "volmin-ao"
            )
            for name, figure in sirs.items():
                found[name][at].append(figure)
    return found


def sir(scene: Scene, name: str) -> float:
    """BSS Eval's, against the sources' images at the first microphone; the mean over the sources."""
    if name == "mixture":
        outputs = np.repeat(scene.mixture[:1], 5, axis=0)
    else:
        options = {} if name == "auto" else FRAMES
        outputs = bsscli.separate(scene.mixture, RATE, name, 5, "convolutive", 0, **options).sources
    return float(bsscli.evaluate(scene.references[:, 0], outputs).sir.mean())


def mean_error(errors: Sequence[float]) -> float:
    """The paper's statistic: the mean of the squared errors, then dB."""
    return float(decibels(np.mean(10 ** (np.array(errors) / 10))))


def mean_and_median(errors: Sequence[float]) -> str:
    return f"{mean_error(errors):.1f} ({np.median(errors):.1f})"


def show(
    title: str,
    header: Sequence[object],
    results: Results,
    theirs: dict[str, list[float]] | None = None,
    cell: Callable[[Sequence[float]], float | str] = mean_and_median,
) -> None:
    """A Markdown table, with the printed row above each of ours."""
    rows: dict[str, Sequence[float | str]] = {}
    for name, columns in results.items():
        if theirs and name in theirs:
            rows[f"{name}, printed"] = theirs[name]
        rows[name] = list(map(cell, columns))
    print_table(title, header, rows)


def plot_over_noise(path: Path, label: str, results: Results, statistic: Callable[[Sequence[float]], float]) -> None:
    rows = {name: list(map(statistic, columns)) for name, columns in results.items()}
    plot(path, SNRS, rows, xlabel="SNR (dB)", ylabel=label)


def over_noise(corpus: Corpus, out: Path, trials: int) -> None:
    found = sweep(corpus, [Setting(snr=snr) for snr in SNRS], printed.TABLE_1, trials)
    show("Fig. 9: MSE in dB, 6 x 5", ["SNR (dB)", *SNRS], found["mse"])
    plot_over_noise(out / "paper1-fig9.png", "MSE of the mixing matrix (dB)", found["mse"], mean_error)
    show("Fig. 10: SINR in dB, 6 x 5", ["SNR (dB)", *SNRS], found["sinr"], cell=np.mean)
    plot_over_noise(out / "paper1-fig10.png", "SINR after MMSE unmixing (dB)", found["sinr"], np.mean)
    times = {name: [[np.median(columns)]] for name, columns in found["ms"].items()}
    theirs = {name: [figure] for name, figure in printed.TABLE_1.items()}
    show("Table I: median CPU time for Fig. 9", ["method", "ms"], times, theirs, np.mean)

    found = sweep(corpus, [Setting(5, 6, snr) for snr in SNRS], ["spa", "volmin-sisal", "parafac-sd"], trials)
    show("Fig. 11: MSE in dB, 5 x 6", ["SNR (dB)", *SNRS], found["mse"])
    plot_over_noise(out / "paper1-fig11.png", "MSE of the mixing matrix (dB)", found["mse"], mean_error)


def speech_tables(corpus: Corpus, trials: int) -> None:
    frames, durations = (200, 600, 1000, 1400, 1800), (1, 2, 4, 6, 8)
    for number, header, settings, theirs in (
        ("II", ["K", *SIZES], [Setting(k + 1, k) for k in SIZES], printed.TABLE_2),
        ("III", ["L", *frames], [Setting(frame=frame) for frame in frames], printed.TABLE_3),
        ("IV", ["seconds", *durations], [Setting(seconds=seconds) for seconds in durations], printed.TABLE_4),
    ):
        show(f"Table {number}: MSE in dB", header, sweep(corpus, settings, theirs, trials)["mse"], theirs)


def music_table(corpus: Corpus, trials: int) -> None:
    music = Setting(snr=np.inf, kind="music")
    found = sweep(
        corpus,
        [replace(music, channels=k + 1, sources=k) for k in SIZES],
        [*printed.TABLE_5, *PROBES, "bgwedge, stft"],
        trials,
    )
    show("Table V: MSE in dB for music", ["K", *SIZES], found["mse"], printed.TABLE_5)


def room_table(corpus: Corpus, trials: int) -> None:
    decays = (100, 120, 160, 180, 200)
    show("Table VI: SIR in dB", ["T60 (ms)", *decays], rooms(corpus, decays, trials), printed.TABLE_6, np.mean)


def run(corpus: Corpus, out: Path, trials: int) -> None:
    print("## Fu et al. 2015\n\nAn MSE is the dB of the mean over trials, with the median in brackets.")
    over_noise(corpus, out, trials)
    speech_tables(corpus, trials)
    music_table(corpus, max(1, trials // 5))
    room_table(corpus, max(1, trials // 30))
