"""The analysis's small networks: grouping clusters, linking places, and knowing speech, voices and a lone source."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import bsscli
from bsscli.analysis.clusters import Clusters
from bsscli.analysis.cues import VOICE_CUES, cues
from bsscli.analysis.grouping import logits
from bsscli.analysis.places import Place, link_cues
from bsscli.analysis.points import BAND, RATE, STFT, Points
from bsscli.analysis.rank import several_cues
from bsscli.analysis.seeds import seeded
from bsscli.analysis.voices import differences, speech_cues, voices
from bsscli.arrays import Array, power, shares
from bsscli.audio.read import load
from bsscli.simulate.scene import Scene
from training.material import Material
from training.scenes import FIRST_SEED, drawn, made, talkers

# kind, its odds, the range of its seconds, and the odds that a source is an instrument
_MENU = [
    ("meeting", 26, (10, 42), 0.0),
    ("meeting", 3, (10, 30), 0.3),
    ("together", 12, (5, 16), 0.0),
    ("together", 6, (2.5, 5), 0.0),
    ("together", 3, (4, 5), 0.8),
    ("alone", 3, (2.5, 5), 0.0),
    ("together", 8, (5, 12), 0.7),
    ("textbook", 8, (3, 12), 0.0),
    ("alone", 12, (2.5, 30), 0.0),
    ("alone", 2, (4, 12), 1.0),
    ("cafe", 11, (5, 25), 0.0),
    ("walk", 9, (6, 25), 0.0),
    ("podcast", 8, (8, 36), 0.0),
    ("band", 13, (5, 12), 0.9),
    ("band", 1, (5, 12), 0.0),
    ("flat", 1, (5, 20), 0.2),
]
_QUIET = [  # after those: one talker or two, where so little noise hides nothing
    ("alone", 5, (2.5, 12), 0.0),
    ("textbook", 3, (2.5, 10), 0.0),
    ("together", 2, (2.5, 5), 0.0),
]
_VARIED, _SCENES, _EPOCHS = 4700, 5400, 60
_HIDDEN, _LINKS = 32, 8
_ALIKE = 0.2  # the share of scenes whose voices are made to differ less


class Graph(NamedTuple):
    own: Array  # (cluster, cue)
    pairs: Array  # (cluster, cluster, cue)
    kinds: Array  # (cluster, 4): the truth of `Odds`
    sources: Array  # (cluster,): -1 for a blend or the background


class Examples(NamedTuple):
    graphs: list[Graph]
    links: list[tuple[Array, bool]]
    voices: list[tuple[Array, bool]]
    several: list[tuple[Array, bool]]


def examples(material: Material, number: int) -> Examples:
    rng = np.random.default_rng(number)
    menu = _MENU if number < _VARIED else _QUIET
    odds = np.array([row[1] for row in menu])
    kind, _, seconds, music = menu[rng.choice(len(menu), p=odds / odds.sum())]
    fixed: dict[str, Any] = {"duration": round(float(np.exp(rng.uniform(*np.log(seconds)))), 1)}
    if kind == "meeting":
        fixed |= {"reseat": False} | ({"in_line": 0.6} if rng.random() < 0.2 else {})
    if kind == "meeting" and rng.random() < 0.25:
        fixed |= {"sway": (0.04, 0.08)}
    if kind == "textbook" and rng.random() < 0.6:  # a small, noisy USB array
        fixed |= {"channels": 4, "width": (0.04, 0.08), "distance": (0.5, 2.5), "snr": (5, 30), "sources": (1, 3)}
    if kind == "cafe" and rng.random() < 0.4:
        fixed |= {"turns": True, "sources": (1, 4), "snr": (5, 20)}
    if kind == "band" and rng.random() < 0.5:  # microphones that hear more bleed than their own instrument
        fixed |= {"distance": (0.25, 0.5), "shadow": None}
    if kind == "together" and seconds[1] <= 5:
        fixed |= {"sources": 2, "in_line": 0.4}
    elif kind == "together" and rng.random() < 0.15:
        fixed |= {"sources": (4, 5), "channels": (4, 8)}
    if menu is _QUIET:
        fixed |= {"snr": (28, 75), "hiss": (40, 90), "channels": (2, 4), "sources": 1 + (kind == "together")}
        fixed |= {"margin": (0, 1), "t60": (0.12, 0.5)}
    scene, is_speech = drawn(material, number, kind, music, **fixed)
    points, powers = Points.of(np.float32(scene.mixture)), _powers(scene)
    truth, close = shares(powers), kind in ("podcast", "band")
    clusters, evidence = seeded(np.float32(scene.mixture), points)
    first = _graph(clusters, evidence, truth, close)
    second = clusters.pooled(_some_pooled(first, rng)).refined(4, posteriors=True)
    graphs = [first, _graph(second, evidence, truth, close)]
    mains = np.flatnonzero(graphs[1].kinds[:, 1])
    kinds = [(speech_cues(second.amplitudes[1 + c]), is_speech[graphs[1].sources[c]]) for c in mains]
    for k in rng.permutation(len(is_speech))[:2]:  # as separated tracks
        leak = 10 ** rng.uniform(-4, -0.8) * (powers.sum(axis=0) - powers[k])
        kinds.append((speech_cues(np.sqrt(powers[k] + leak)), is_speech[k]))
    single = len(is_speech) == 1 or (
        len(is_speech) == 2 and (len(mains) < 2 or len(evidence) < 2 or fixed["duration"] < 5)
    )
    several = [(several_cues(np.float32(scene.mixture), second), len(is_speech) > 1)] if single else []
    linked = fixed["duration"] > 14 and kind != "walk"
    return Examples(graphs, _links(np.float32(scene.mixture), truth, rng) if linked else [], kinds, several)


def _powers(scene: Scene) -> Array:
    """Of each source and last of the noise, (source + 1, frame, bin), with the channels at one level."""
    parts = np.concatenate([scene.references, scene.noise[None]]) / scene.mixture.std(axis=1, keepdims=True)
    return np.stack([power(STFT.forward(part[:: -(-len(part) // 4)], bins=BAND)).mean(axis=0) for part in parts])


def _graph(clusters: Clusters, evidence: Array, truth: Array, close: bool) -> Graph:
    held = np.tensordot(clusters.found.posteriors * clusters.points.weights, truth, [(1, 2), (1, 2)]) + 1e-6
    usual, held = held.sum(axis=0) / held.sum(), held[1:]
    purity = held / held.sum(axis=1, keepdims=True)
    sources = (purity[:, :-1] / np.sqrt(usual[:-1])).argmax(axis=1)
    own, background = purity[np.arange(len(held)), sources], purity[:, -1] > 0.6
    among_sources, expected = own / (1 - purity[:, -1] + 1e-6), (usual / (1 - usual[-1] + 1e-6))[sources]
    real = ~background & (among_sources > np.maximum(0.33, expected + 0.25 * (1 - expected) - 0.02))
    main = np.zeros(len(held), bool)
    for k in np.unique(sources[real]):
        main[((real & (sources == k)) * held[:, k] * own**2).argmax()] = True
    kinds = np.stack([real, main, background, np.full(len(held), close)], axis=1)
    return Graph(*cues(clusters, evidence), kinds, np.where(real, sources, -1))


def _some_pooled(graph: Graph, rng: np.random.Generator) -> Array:
    """Targets as a first look leaves them: each source's main cluster, a few doubtful ones, and the background."""
    _, main, background, _ = graph.kinds.T
    size = np.exp(0.5 * graph.own[:, 1])
    kept = main | (rng.random(len(main)) < size * rng.choice([0, 0.5, 1])) | (not main.any() and size == size.max())
    targets = np.where(kept, np.cumsum(kept), -1)
    for c in np.flatnonzero(~kept & (graph.sources >= 0) & (rng.random(len(main)) < 0.8)):
        targets[c] = targets[main & (graph.sources == graph.sources[c])][0]
    targets[~kept & background] = kept.sum() + 1
    return np.append(0, targets)


def _links(x: Array, truth: Array, rng: np.random.Generator) -> list[tuple[Array, bool]]:
    """The places of two parts of a recording, each found on its own."""
    cut, halves = int(rng.uniform(0.2, 0.8) * truth.shape[1]), []
    for start, part in zip((0, cut), np.split(x, [cut * STFT.hop], axis=1), strict=True):
        points = Points.of(part)
        counts = np.einsum(
            "ktf,tf->kt", truth[:-1, start : start + len(points.weights)], points.weights[: truth.shape[1] - start]
        )
        (heard,) = np.nonzero(counts.sum(axis=1) > 400)
        if not len(heard):
            return []
        frames = shares(np.vstack([np.full(counts.shape[1], 20), counts[heard] ** 2]))
        halves.append((heard, Place.each_of(Clusters.seeded(points, frames).refined(4, posteriors=True))))
    (first, some), (second, others) = halves
    table = link_cues(some, others)
    return [(table[i, j], bool(a == b)) for i, a in enumerate(first) for j, b in enumerate(second)]


def voice_pairs(material: Material, number: int) -> list[tuple[Array, bool]]:
    """The two halves of three talkers' clips, each from a seat of its own."""
    rng = np.random.default_rng(number)
    clips = [load(path)[0][0] for path in talkers(material).shuffled(rng, 3)]
    halves = [half for clip in clips for half in np.array_split(clip, 2)]
    scene = bsscli.draw(
        "meeting", halves[:2], FIRST_SEED + number, duration=rng.uniform(3.5, 7), turns=False, reseat=False
    )
    geometry = {name: scene.description[name] for name in ("size", "t60", "mics")}
    images = bsscli.room(
        halves, RATE, duration=scene.mixture.shape[1] / RATE, levels=-30, seed=number, **geometry
    ).references
    powers = np.stack([power(STFT.forward(image[:4], bins=BAND)).mean(axis=0) for image in images])
    heard = np.stack(
        [voices(np.sqrt(own + 10 ** rng.uniform(-4, -2) * powers.sum(axis=0))).sum(axis=0) for own in powers]
    )
    return [(differences(heard[a], heard[b]), b == a ^ 1) for a, b in ((0, 1), (2, 3), (4, 5), (1, 2), (3, 4), (5, 0))]


def train(material: Material, work: Path, out: Path, share: float) -> None:
    from training.fitting import save, train_perceptron

    scenes = round(share * _SCENES)
    pairs = made(partial(voice_pairs, material), scenes // 12, work / "voices")
    save(out / "voice.npz", train_perceptron("voice", [row for some in pairs for row in some]))
    found = made(partial(examples, material), scenes, work / "grouping")
    np.random.default_rng(0).shuffle(found)  # the first are held out
    save(out / "linking.npz", train_perceptron("linking", [row for one in found for row in one.links]))
    save(out / "speech.npz", train_perceptron("speech", [row for one in found for row in one.voices]))
    save(out / "several.npz", train_perceptron("several", [row for one in found for row in one.several]))
    save(out / "grouping.npz", _train_graphs([graph for one in found for graph in one.graphs], _EPOCHS))


def _train_graphs(graphs: Sequence[Graph], epochs: int) -> dict[str, Any]:
    import torch
    from torch.nn.functional import binary_cross_entropy_with_logits as entropy

    from training.fitting import fit, layers, standardising

    h, own, pairs = (
        _HIDDEN,
        np.vstack([g.own for g in graphs]),
        np.vstack([row for g in graphs[::5] for row in g.pairs]),
    )
    sizes = {"own": (own.shape[1], h), "pairs": (pairs.shape[1], h), "kind": (h, 4), "same": (h, 1)}
    for step in range(2):
        sizes |= {f"{name}{step}": (h, h) for name in ("from", "to", "edge", "node", "gather")}
        sizes |= {f"link{step}": (h, _LINKS), f"chain{step}": (_LINKS, h)}
    w = layers(sizes) | standardising(own, "own_") | standardising(pairs, "pairs_")

    def batches(some: Sequence[Graph], rng: np.random.Generator) -> list[list[Any]]:
        by_size = [[some[i] for i in rng.permutation(len(some)) if len(some[i].own) == n] for n in range(1, 40)]
        groups = [group[at : at + 24] for group in by_size for at in range(0, len(group), 24)]
        return [
            [torch.tensor(np.stack(part), dtype=torch.float32) for part in zip(*group, strict=True)] for group in groups
        ]

    def loss(batch: list[Any], training: bool) -> Any:
        own, pairs, kinds, sources = batch
        if training:  # real rooms are not these, and some voices are much alike
            pairs, alike = pairs.clone(), torch.rand(len(pairs)) < _ALIKE
            pairs[alike, :, :, VOICE_CUES] *= 0.3
            own, pairs = (
                a + 0.2 * torch.randn_like(a) / w[f"{name}_scale"] for a, name in ((own, "own"), (pairs, "pairs"))
            )
        found, same = logits(w, own, pairs, torch.amax)
        both = (sources[:, :, None] >= 0) & (sources[:, None] >= 0) & ~torch.eye(own.shape[1], dtype=torch.bool)
        pair_loss = (entropy(same, (sources[:, :, None] == sources[:, None]).float(), reduction="none") * both).sum()
        node_loss = (entropy(found, kinds, reduction="none") * torch.tensor([1, 2, 0.7, 0.2])).sum()
        return (node_loss + pair_loss * 2 / own.shape[1]) / 24

    rng, held = np.random.default_rng(0), len(graphs) // 20
    fit(
        "grouping",
        w,
        loss,
        lambda: batches(graphs[held:], rng),
        batches(graphs[:held], rng),
        epochs=epochs,
        rate=4e-3,
        decay=0.2,
    )
    return w
