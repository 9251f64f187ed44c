from itertools import permutations

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import convolution_matrix

import bsscli
from bsscli.scoring.metrics.measures import best_pairing, mixing_error, nmse, pcc, si_sdr
from tests.shared import SPEECH

BSS = ("sdr", "sir", "sar")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")  # mir_eval announces the end of its module


def talkers(count, length=16000):
    return np.stack([soundfile.read(path, length, 8000)[0] for path in sorted(SPEECH.glob("*.flac"))[:count]])


def spoiled(references, seed=0, leak=0.1, noise=0.03):
    rng = np.random.default_rng(seed)
    mixed = np.tensordot(np.eye(len(references)) + leak * rng.standard_normal((len(references),) * 2), references, 1)
    return mixed + noise * references.std() * rng.standard_normal(references.shape)


def in_rooms(sources, seed=0):
    rng = np.random.default_rng(seed)
    responses = rng.standard_normal((len(sources), 2, 900)) * np.exp(-np.arange(900) / 200)
    return np.array([[np.convolve(s, h, "same") for h in pair] for s, pair in zip(sources, responses, strict=True)])


def test_si_sdr_of_a_known_error():
    t = np.arange(1000) * 2 * np.pi / 100
    references = np.stack([np.sin(t), np.sin(2 * t)])
    estimates = np.stack([-3 * (np.sin(2 * t) + 0.01 * np.cos(t)), np.sin(t) + 0.1 * np.cos(t) + 5])
    assert si_sdr(references, estimates) == pytest.approx([20, 40])
    assert pcc(references, estimates) == pytest.approx([1.01**-0.5, 1.0001**-0.5])
    assert nmse(references, estimates) == pytest.approx(10 * np.log10((0.01 / 1.01 + 0.0001 / 1.0001) / 2))


def test_mixing_error_ignores_order_sign_and_scale():
    turned = np.array([[0, -2 * np.cos(0.1)], [5, -2 * np.sin(0.1)]])
    assert mixing_error(np.eye(2), turned) == pytest.approx(10 * np.log10((2 * np.sin(0.05)) ** 2 / 2))
    assert mixing_error(np.eye(2), np.eye(2)[:, :1]) == pytest.approx(0)  # half the columns are at a distance of √2


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(0, 1000), st.integers(1, 5))
def test_pairing_is_the_best_of_all(seed, count):
    table = np.random.default_rng(seed).standard_normal((count, count))
    best = max(permutations(range(count)), key=lambda order: table[range(count), order].sum())
    assert tuple(best_pairing(table)) == best


def test_sources_agree_with_mir_eval_pairing_included():
    from mir_eval.separation import bss_eval_sources

    references = talkers(3)
    estimates = spoiled(references, leak=0.3)[[2, 0, 1]]
    *expected, pairing = bss_eval_sources(references, estimates)
    scores = bsscli.evaluate(references, estimates)
    assert np.abs(np.array([getattr(scores, name) for name in BSS]) - expected).max() < 1e-4
    assert list(scores.pairing) == list(pairing)
    assert scores.si_sdr == pytest.approx(si_sdr(references, estimates))
    assert scores.warnings == []


def test_images_agree_with_mir_eval():
    from mir_eval.separation import bss_eval_images

    references = in_rooms(talkers(2))
    estimates = spoiled(references)
    expected = bss_eval_images(references.mT, estimates.mT, False)[:4]
    scores = bsscli.evaluate(references, estimates[::-1])
    assert np.abs(np.array([scores.sdr, scores.isr, scores.sir, scores.sar]) - expected).max() < 1e-3


def test_images_need_references_of_the_same_channels():
    images = in_rooms(talkers(2))
    with pytest.raises(bsscli.InputError, match="2 channels and reference 0 has 4"):
        bsscli.evaluate(np.tile(images, (2, 1)), images)


def test_windows_agree_with_mir_eval():
    from mir_eval.separation import bss_eval_sources_framewise

    references = talkers(2)
    estimates = spoiled(references)
    expected = bss_eval_sources_framewise(references, estimates, 7000, 4000)[:3]
    windows = bsscli.evaluate(references, estimates[::-1], window=7000, hop=4000).windows
    assert list(windows.starts) == [0, 4000, 8000]
    assert np.abs(np.array([getattr(windows, name) for name in BSS]) - expected).max() < 1e-4


def test_the_engines_agree_and_mir_eval_really_runs(monkeypatch):
    from mir_eval import separation

    references = talkers(3, 8000) * [[1], [0], [1]]
    arguments = references, spoiled(references)[::-1], spoiled(references, 1).sum(axis=0)
    ours, theirs = (bsscli.evaluate(*arguments, engine=engine) for engine in ("bsscli", "mir_eval"))
    for name, figures in ours.by_name().items():
        assert figures == pytest.approx(getattr(theirs, name), abs=1e-4, nan_ok=True)
    monkeypatch.setattr(separation, "bss_eval_sources", lambda *_: np.full((4, 2), 7.0))
    assert bsscli.evaluate(*arguments, engine="mir_eval").sdr == pytest.approx([7, np.nan, 7], nan_ok=True)


@pytest.mark.parametrize("length", [3000, 64 * 2016, 64 * 2016 + 5, 140_000])
def test_panned_images_across_blocks_match_explicit_projections(length):
    """Their channels are dependent, so the Gram matrix is singular."""
    sources = np.random.default_rng(1).standard_normal((2, length)).cumsum(axis=1)
    references = np.array([[0.9, 0.3], [0.0, 0.8]])[:, :, None] * sources[:, None]
    estimates = spoiled(references)
    y = np.pad(estimates[0], [(0, 0), (0, 31)]).T
    bases = [np.hstack([convolution_matrix(s, 32) for s in sources[:count]]) for count in (1, 2)]
    target, explained = (basis @ np.linalg.lstsq(basis, y)[0] for basis in bases)
    scores = bsscli.evaluate(references, estimates, filter_length=32)
    assert scores.sir[0] == pytest.approx(
        10 * np.log10((target**2).sum() / ((explained - target) ** 2).sum()), abs=1e-3
    )
    assert scores.sar[0] == pytest.approx(10 * np.log10((explained**2).sum() / ((y - explained) ** 2).sum()), abs=1e-3)


def test_each_estimate_is_compared_at_its_microphone():
    references = in_rooms(talkers(2))
    mixture = references.sum(axis=0)
    scores = bsscli.evaluate(references, [references[1, 0], references[0, 1]], mixture, mic=[0, 1])
    assert list(scores.pairing) == [1, 0]
    assert scores.si_sdr == pytest.approx([100, 100], abs=0.01)
    unmixed = [si_sdr(references[0, 1], mixture[1])[0], si_sdr(references[1, 0], mixture[0])[0]]
    assert scores.si_sdr - scores.si_sdr_improvement == pytest.approx(unmixed)


def test_silence():
    references = talkers(3)
    estimates = spoiled(references) * [[1], [0], [1]]
    scores = bsscli.evaluate(references * [[1], [1], [0]], estimates)
    assert np.isnan(scores.sdr[2]) and scores.sdr[0] == pytest.approx(bsscli.evaluate(references, estimates).sdr[0])
    assert "reference 2 is silent" in " ".join(scores.warnings)
    scores = bsscli.evaluate(references, estimates)
    assert [getattr(scores, name)[1] for name in (*BSS, "si_sdr", "pcc", "nmse")] == [-100] * 4 + [0, 0]
    assert scores.warnings == ["estimate 1 is silent, so it scores -100 dB"]


def test_a_silent_window_costs_only_its_own_source():
    references = talkers(2)
    references[0, :8000] = 0
    sdr = bsscli.evaluate(references, spoiled(references), window=8000).windows.sdr
    assert np.isnan(sdr).tolist() == [[True, False], [False, False]]


def test_one_source():
    scores = bsscli.evaluate(talkers(1)[0], spoiled(talkers(1), leak=0, noise=0.1)[0])
    assert scores.sir[0] == pytest.approx(100) and scores.sdr[0] == pytest.approx(20, abs=0.3)
    assert "no interference" in scores.warnings[0]


def test_unequal_counts():
    references = talkers(3)
    estimates = spoiled(references)
    fewer = bsscli.evaluate(references, estimates[[2, 0]])
    assert list(fewer.pairing) == [1, -1, 0]
    assert [getattr(fewer, name)[1] for name in (*BSS, "si_sdr", "pcc", "nmse")] == [-100] * 4 + [0, 0]
    assert fewer.warnings == ["reference 1 has no estimate, so it scores as silence"]
    hiss = references[0] + 3 * references.std() * np.random.default_rng(0).standard_normal(16000)
    more = bsscli.evaluate(references[:2], [hiss, references[1], references[0] + 0.5 * references[1]])
    assert list(more.pairing) == [2, 1]
    assert more.warnings == ["estimate 0 is left over: it has no reference"]


@pytest.mark.parametrize("engine", ["bsscli", "mir_eval"])
def test_a_missing_estimate_scores_as_the_mixture(engine):
    from mir_eval.separation import bss_eval_sources

    references = talkers(2)
    mixture = references.sum(axis=0)
    scores = bsscli.evaluate(references, spoiled(references)[:1], mixture, engine=engine, window=8000)
    assert scores.sdr[1] == pytest.approx(bss_eval_sources(references, np.stack([mixture] * 2), False)[0][1], abs=1e-4)
    assert scores.si_sdr_improvement[1] == scores.sir_improvement[1] == scores.windows.sdr_improvement[1, 0] == 0


@pytest.mark.parametrize("mic", [None, [0, 1, 0]])
@pytest.mark.parametrize("mixed", [False, True])
def test_leaving_out_the_worst_estimate_raises_no_mean(mic, mixed):
    rng = np.random.default_rng(0)
    images = talkers(3)[:, None] * rng.uniform(0.3, 1, (3, 2, 1)) + 1e-4 * rng.standard_normal((3, 2, 16000))
    estimates = images + images.std() * rng.standard_normal(images.shape) * [[[0.01]], [[0.01]], [[0.2]]]
    estimates = estimates[range(3), mic] if mic else estimates
    mixture = images.sum(axis=0) if mixed else None
    whole, fewer = (bsscli.evaluate(images, estimates[:n], mixture, mic=mic and mic[:n]).by_name() for n in (3, 2))
    assert {name for name in whole if not fewer[name].mean() < whole[name].mean()} == {"nmse"}  # where lower is better


def test_unequal_lengths():
    references = talkers(2)
    estimates = spoiled(references)
    longer = bsscli.evaluate(references, np.hstack([estimates, estimates]))
    assert longer.sdr == pytest.approx(bsscli.evaluate(references, estimates).sdr) and "ignored" in longer.warnings[0]
    shorter = bsscli.evaluate(references, estimates[:, :8000])
    assert shorter.si_sdr == pytest.approx(si_sdr(references, estimates * (np.arange(16000) < 8000)))


@pytest.mark.parametrize("lag", [1, 40, -40, 3000, -3000])
def test_a_constant_delay_is_pointed_out(lag):
    references = talkers(2, 32000)
    scores = bsscli.evaluate(references, np.roll(spoiled(references)[::-1], lag, axis=1))
    assert list(scores.delay) == [lag, lag]
    assert f"{abs(lag)} sample" in scores.warnings[0] and ("late" if lag > 0 else "early") in scores.warnings[0]


def test_a_bad_or_filtered_estimate_is_not_called_late():
    references = talkers(3)
    duller = np.convolve(references[0], [0.25, 0.5, 0.25], "same")
    assert not bsscli.evaluate(references[:2], [duller, references[2]]).delay.any()


def test_sixteen_sources():
    references = np.random.default_rng(0).standard_normal((16, 12000))
    order = np.random.default_rng(1).permutation(16)
    assert list(bsscli.evaluate(references, spoiled(references)[order]).pairing) == list(np.argsort(order))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x[[0, 0]] * [[1], [-0.5]], {}, "reference 0 and reference 1 are the same"),
        (lambda x: x * 0 + 1, {}, "every reference is silent"),
        (lambda x: x[:, :400], {}, "400 samples is too short.*below 200"),
        (lambda x: x.T, {}, "transpose"),
        (lambda x: x * np.nan, {}, "not finite"),
        (lambda x: [x[0], x[1, :10]], {}, "equal length"),
        (lambda x: x[:0], {}, "real samples"),
        (lambda x: x + 1j, {}, "real samples"),
        (lambda x: x, {"window": 600}, "window of 600 samples is too short"),
        (lambda x: x, {"window": 1.5}, "whole number"),
        (lambda x: x, {"hop": 100}, "needs a window"),
        (lambda x: x, {"engine": "mireval"}, "did you mean 'mir_eval'"),
        (lambda x: x, {"mic": -1}, "mic must be"),
        (lambda x: x, {"mixture": np.ones((2, 16000)), "mic": 2}, "no channel 3"),
        (lambda x: x[:, None], {"mic": [0, 0, 0]}, "one for each estimate"),
        (lambda x: np.tile(x, (40, 1)), {}, "at most 64"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(bsscli.BsscliError, match=message):
        bsscli.evaluate(change(talkers(2)), talkers(2), **options)


SHAPES = {
    "noise": lambda rng, t: rng.standard_normal(len(t)),
    "tone": lambda rng, t: np.sin(rng.uniform(0, 3) * t) * np.hanning(len(t)),
    "click": lambda rng, t: 1.0 * (t == rng.integers(20)),
    "offset": lambda rng, t: 1 + 1e-4 * rng.standard_normal(len(t)),
    "silence": lambda rng, t: 0.0 * t,
}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(list(SHAPES)), min_size=1, max_size=3), st.integers(1, 2), st.integers(-30, 30))
def test_degenerate_signals_give_bounded_scores_that_no_gain_changes(kinds, channels, exponent):
    rng = np.random.default_rng(exponent + 30)
    sources = np.stack([SHAPES[kind](rng, np.arange(2000)) for kind in kinds])
    references = sources[:, None] * rng.standard_normal((len(kinds), channels, 1))
    estimates = spoiled(references)
    try:
        scores = bsscli.evaluate(references, estimates, filter_length=64)
    except bsscli.InputError as error:
        assert "silent" in str(error) or "the same signal" in str(error)
        return
    scaled = bsscli.evaluate(references * 4.0**exponent, estimates * 4.0**exponent, filter_length=64)
    for name, figures in scores.by_name().items():
        assert list(np.isnan(figures)) == [kind == "silence" for kind in kinds]
        assert np.nanmax(np.abs(figures)) <= 100 + 1e-9
        assert getattr(scaled, name) == pytest.approx(figures, abs=0.01, nan_ok=True)
