"""The post-filter's network in PyTorch, and its training. `bsscli.recipes.learned` runs the weights without it."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.functional import conv2d

from bsscli.arrays import Array, decibels, power
from bsscli.recipes import learned
from bsscli.recipes.learned import BINS, CUES, DILATIONS, FINE, HEAD, POOLED, SIGNALS, TOKEN, TOKENS, WHOLE_BAND
from bsscli.weights import HOME
from training.fitting import Weights, save
from training.material import RATE, Material
from training.results import Result, result, results
from training.scenes import made

_TESTS = Path(__file__).parents[1] / "tests/recipes"
_UNITS, _NARROW, _ACROSS = 48, 4, 128
_STEPS, _BATCH, _FRAMES = 15_000, 8, 48
_RATE = 1.2e-3
_UNSEEN = 100  # scenes
_POOL, _USES = 96, 3  # tracks that are held ready, and the crops that each gives for each of its lengths
_SPEEDS = 0.7, 1.15  # between which a track is played, as if by another talker in another room
_BASS = (0, 0.4, 0.2, 0, 0, 0)  # nepers, the mean of a random equaliser: the corpus has few deep voices
_USEFUL = -2, 24  # dB of SDR: a worse track is another's, and a better one needs nothing
_TREBLE = 0.15  # the weight of an error that is measured with the spectrum half whitened


class Track(NamedTuple):
    own: Array  # (3 + 1 + channel, sample): the track, the mixture, what is on no track, the truth, and the channels
    sdr: float


def tracks_of(some: Sequence[Result]) -> list[Track]:
    """Those of the recipes for rooms, music among them: the post-filter should know what to leave alone."""
    found = []
    for one in (one for one in some if one.method in ("room-wiener", "room-demix")):
        for k, at in enumerate(one.at):
            images, truths = np.float32(one.images[:, at]), np.float32(one.references[:, at])
            sdrs = 10 * np.log10(np.square(truths).sum(axis=1) / (np.square(truths - images[k]).sum(axis=1) + 1e-9))
            if _USEFUL[0] < sdrs.max() < _USEFUL[1] and images[k].std() > 0.3 * truths[sdrs.argmax()].std():
                mixture = one.x[one.mics[at]]
                rows = [images[k], mixture, mixture - images.sum(axis=0), truths[sdrs.argmax()], *one.x]
                found.append(Track(np.array(rows, np.float16), float(sdrs.max())))
    return found


def prepared(track: Track, speed: float = 1, tilt: Array | float = 1) -> list[Array]:
    """The cues, the signals and the error (frame, bin) that they should cancel."""
    own, mixture, left, truth, *x = learned.spectra_at(np.float32(track.own), round(RATE * speed)) * np.float32(tilt)
    parts = learned.signals(own, mixture, left, np.stack(x))
    return [learned.cues(parts), learned.bounded(parts), truth - own]


def network(w: Weights, found: Any) -> Any:
    """As `learned.gains`, for a batch."""

    def convolved(h: Any, name: str, steps: tuple[int, int]) -> Any:
        taps = w[name].view(3, _UNITS, _UNITS).permute(2, 1, 0).unsqueeze(3 if steps[0] else 2)
        dilation, bias = [max(step, 1) for step in steps], w.get(f"{name}_bias")
        return conv2d(h.permute(0, 3, 1, 2), taps, bias, padding=steps, dilation=dilation).permute(0, 2, 3, 1)

    def levelled(h: Any) -> Any:
        return h * (torch.linalg.vector_norm(h, dim=-1, keepdim=True).square() / _UNITS + 1e-3).rsqrt()

    h = found @ w["in"] + w["in_bias"]
    for block, (in_time, in_frequency) in enumerate(DILATIONS):
        u = convolved(levelled(h), f"time{block}", (in_time, 0)).relu()
        h = h + convolved(u, f"frequency{block}", (0, in_frequency))
        if block in WHOLE_BAND:
            u = ((levelled(h) @ w[f"narrow{block}"]).flatten(2) @ w[f"across{block}"] + w[f"across{block}_bias"]).relu()
            h = h + (u @ w[f"back{block}"]).unflatten(2, (TOKENS, -1)) @ w[f"widen{block}"]
    eye = torch.eye(TOKEN, dtype=h.dtype)  # one large product for a token is quicker than one for each band
    u = (levelled(h) @ w["head"] + w["head_bias"] + found @ torch.kron(eye, w["skip"])).relu()
    return (u @ torch.kron(eye, w["out"])).float().tanh().view(*found.shape[:2], -1, SIGNALS)


def start() -> Weights:
    torch.manual_seed(0)
    sizes = {"in": (TOKEN * CUES, _UNITS), "head": (_UNITS, TOKEN * HEAD), "skip": (CUES, HEAD), "out": (HEAD, SIGNALS)}
    biases = {"in": (TOKENS, _UNITS), "head": (TOKEN * HEAD,)}
    for block in range(len(DILATIONS)):
        sizes |= {f"{name}{block}": (3 * _UNITS, _UNITS) for name in ("time", "frequency")}
        biases[f"time{block}"] = (_UNITS,)
    for block in WHOLE_BAND:
        sizes |= {f"narrow{block}": (_UNITS, _NARROW), f"across{block}": (TOKENS * _NARROW, _ACROSS)}
        sizes |= {f"back{block}": (_ACROSS, TOKENS * _NARROW), f"widen{block}": (_NARROW, _UNITS)}
        biases[f"across{block}"] = (_ACROSS,)
    scales = {"out": 0.03, "frequency": 0.3, "widen": 0.3}
    w = {
        name: torch.randn(size) * scales.get(name.rstrip("012345"), 1) / size[0] ** 0.5 for name, size in sizes.items()
    }
    w |= {f"{name}_bias": torch.zeros(size) for name, size in biases.items()}
    return {name: tensor.requires_grad_() for name, tensor in w.items()}


def _crops(track: Track, rng: np.random.Generator) -> list[list[Any]]:
    """Cues, and for each band the products of signals and error, of which the error after any gains follows."""
    curve = np.interp(np.log(np.arange(BINS) + 4), np.linspace(1.4, 6.3, 6), rng.normal(_BASS, 0.5))
    found, parts, error = prepared(track, round(np.exp(rng.uniform(*np.log(_SPEEDS))), 2), np.exp(curve))
    errors = power(error)
    whitening = (errors.mean(axis=0) + 1e-3 * errors.mean()) ** -0.5
    weights = 1 / errors.mean() + _TREBLE * whitening / (errors * whitening).mean()
    both = np.concatenate([parts, error[None]]) * np.sqrt(weights)
    rows = torch.from_numpy(found).bfloat16(), torch.from_numpy(np.stack([both.real, both.imag])).permute(2, 0, 1, 3)
    by_frame = np.convolve(np.sqrt(errors.sum(axis=1)), np.ones(_FRAMES), "valid")
    starts = rng.choice(len(by_frame), -(-_USES * len(errors) // (2 * _FRAMES)), p=by_frame / by_frame.sum())
    return [[part[at : at + _FRAMES] for part in rows] for at in starts]


def _batches(tracks: Sequence[Track]) -> Iterator[list[Any]]:
    rng, pool = np.random.default_rng(0), list[list[Any]]()
    odds = np.array([1 / (1 + 10 ** ((abs(track.sdr - 11) - 8) / 5)) for track in tracks])
    while True:
        while len(pool) < _POOL * _USES * 2:
            pool += _crops(tracks[rng.choice(len(tracks), p=odds / odds.sum())], rng)
        yield [
            torch.stack(part) for part in zip(*(pool.pop(rng.integers(len(pool))) for _ in range(_BATCH)), strict=True)
        ]


def _loss(w: Weights, found: Any, both: Any) -> Any:
    gains = network({name: tensor.bfloat16() for name, tensor in w.items()}, found).transpose(2, 3)
    gains = torch.cat([gains[..., :FINE], gains[..., FINE:].repeat_interleave(POOLED, dim=3)], dim=3)
    left = (gains[:, :, None] * both[:, :, :, :-1]).sum(dim=3) - both[:, :, :, -1]
    before, after = (part.square().mean(dim=(1, 2, 3)) for part in (both[:, :, :, -1], left))
    return 10 * ((after + 0.2) / (before + 0.2)).log10().mean()


def train(material: Material, work: Path, out: Path, share: float) -> None:
    fit(tracks_of(results(material, work, share)), out, share)
    store_check(out)
    if out == HOME:
        print(f"post-filter: {unseen_gain(material, work, share):+.2f} dB on other talkers and languages")


def unseen_gain(material: Material, work: Path, share: float) -> float:
    """In SDR, on the speech that the package's post-filter changes."""
    gains = []
    for one in made(partial(result, material, True), round(share * _UNSEEN), work / "unseen results"):
        for track in tracks_of([one] * all(one.is_speech)):
            own, mixture, left, truth, *x = np.float32(track.own)
            images, both = np.stack([own, mixture - own - left])[:, None], np.stack(x)
            channel = np.abs(both - mixture).max(axis=1).argmin(keepdims=True)
            images, ran = learned.post_filtered(images, both, channel, RATE, np.array([[True], [False]]))
            gains += [decibels(power(truth - own).sum() / power(truth - images[0, 0]).sum())] * ran
    return float(np.mean(gains))


def store_check(out: Path) -> None:
    """This code's gains for random cues, to which a test holds the package's."""
    with np.load(out / "post-filter.npz") as stored:
        w = {name: torch.tensor(value).float() for name, value in stored.items()}
    found = np.random.default_rng(0).normal(0, 0.5, (10, TOKENS, TOKEN * CUES)).astype(np.float16)
    gains = network(w, torch.tensor(found[None]).float())[0].numpy()
    np.savez_compressed((_TESTS if out == HOME else out) / "post-filter-check.npz", cues=found, gains=gains)


def fit(tracks: Sequence[Track], out: Path, share: float) -> None:
    w, steps, recent = start(), round(share * _STEPS), []
    matrices = [name for name in w if "bias" not in name and min(w[name].shape) > HEAD]
    optimisers = (
        torch.optim.Muon([w[name] for name in matrices], weight_decay=0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([w[name] for name in w if name not in matrices], weight_decay=0.01),
    )
    for step, batch in zip(range(1, steps + 1), _batches(tracks), strict=False):
        (loss := _loss(w, *batch)).backward()
        torch.nn.utils.clip_grad_norm_(w.values(), 3.0)
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = _RATE * min(step / 100, 1, 1.3 * (1.01 - step / steps))
            optimiser.step()
            optimiser.zero_grad()
        recent.append(loss.item())
        if step % -(-steps // 20) == 0 or step == steps:
            print(f"post-filter: step {step} of {steps}, gain {-np.mean(recent):.2f} dB", flush=True)
            save(out / "post-filter.npz", w, np.float16)
            recent.clear()
