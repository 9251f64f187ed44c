"""Long recordings. The fits are made short here, so that a minute takes several of them."""

import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import bsscli
from bsscli.analysis import excerpts
from bsscli.analysis.recording import analyse
from bsscli.dsp.signal import InMemory
from bsscli.dsp.splice import gather, snippets
from bsscli.kernels.threads import at_most
from bsscli.pipeline.clips import Joiner, clips
from bsscli.pipeline.run import run
from bsscli.pipeline.settings import Settings
from bsscli.recipes.auto import choose
from bsscli.repair.recording import repair
from tests.shared import SPEECH

RATE = 8000
MIXING = np.array([[1.0, 0.5, -0.3, 0.6], [0.3, 1.0, 0.6, -0.8], [-0.4, 0.2, 1.0, 0.7]])


@pytest.fixture(autouse=True, scope="module")
def short_fits():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(excerpts, "_LONGEST", 24)
        yield


def meeting(script, names=("english", "novel", "cards")):
    """Dry talk (talker, sample). Each character is a turn of 3 s: a talker's digit, or a space for silence."""
    voices = [soxr.resample(soundfile.read(SPEECH / f"{name}.flac")[0], 16000, RATE) for name in names]
    talk, rng = np.zeros((len(names), 3 * RATE * len(script) + 1234)), np.random.default_rng(0)
    for turn, who in enumerate(script):
        if who != " ":
            voice, start = voices[int(who)], rng.integers(4 * RATE)
            words = voice[start : start + 3 * RATE + 1234] / voice.std()
            talk[int(who), 3 * RATE * turn :][: len(words)] += words * np.minimum(np.hanning(len(words)) * 200, 1)
    return talk


def noisy(x):
    return x + 0.003 * np.random.default_rng(1).standard_normal(x.shape)


def snr(tracks, truth):
    """Of each true source against one track, from start to end."""
    errors = np.square(tracks - truth[:, None]).sum(axis=2).min(axis=1)
    return 10 * np.log10(np.square(truth).sum(axis=1) / errors)


@pytest.mark.parametrize("method", ["auto", "volmin-ao", "fastica", "ffdiag", "cluster"])
def test_each_talker_keeps_one_track_through_silences_and_a_late_arrival(method):
    talk = meeting("0101010" + " " * 12 + "0000000020212")
    result = bsscli.separate(noisy(MIXING[:, :3] @ talk), RATE, method, mic=0)
    assert result.sources.shape == talk.shape
    assert snr(result.sources, MIXING[0, :3, None] * talk).min() > 25
    assert any("long" in reason for reason in result.report["why"])


@pytest.mark.parametrize("seconds", [20, 60])
@pytest.mark.parametrize("method", ["bgwedge", "tf-ubss"])
def test_the_noise_in_pauses_is_not_taken_for_a_talker(method, seconds, monkeypatch):
    monkeypatch.setattr(excerpts, "_LONGEST", seconds)
    talk = meeting("0101  000212")
    result = bsscli.separate(noisy(MIXING[:, :3] @ talk), RATE, method, 3, mic=0)
    assert snr(result.sources, MIXING[0, :3, None] * talk).min() > 25


def test_a_talker_who_leaves_and_another_who_arrives_keep_their_own_tracks():
    talk = meeting("01010101" + "21212121")
    assert snr(bsscli.separate(noisy(MIXING[:, :3] @ talk), RATE, mic=0).sources, MIXING[0, :3, None] * talk).min() > 25


def test_sound_without_turns_is_separated_too():
    rng, t = np.random.default_rng(0), np.arange(60 * RATE) / RATE
    s = rng.standard_normal((2, len(t))) * (1.2 + np.sin(2 * np.pi * np.outer([0.31, 0.53], t)))
    result = bsscli.separate(MIXING[:2, :2] @ s, RATE, "ffdiag", 2, "time", mic=0)
    assert snr(result.sources, MIXING[0, :2, None] * s).min() > 30


def test_one_panned_source_gives_one_track():
    talk = meeting("0" * 12)[:1]
    assert snr(bsscli.separate([[1], [0.4]] * talk, RATE, mic=0).sources, talk - talk.mean()).min() > 60


def joined(x, sources, split):
    """The blocks of a recording whose clips are separated by `split`."""
    signal, joiner = InMemory(np.float32(x), RATE), Joiner(RATE)
    analysis = analyse(repair(signal, range(len(x))), (sources, sources), None, False, False, lambda share: None)
    blocks = [
        joiner.finished(clip, joiner.ordered(clip, split(clip.x)))[1]
        for clip in clips(signal, analysis, choose(analysis, "volmin-ao", "auto", {}))
    ]
    return [images for images in blocks if images.size]


def test_blocks_join_exactly_whatever_order_each_fit_gives():
    """With a method that is exact, any error comes from the joins or from the order."""
    talk, rng = meeting("012" * 8), np.random.default_rng(0)
    orders = iter([np.arange(3), *(rng.permutation(3) for _ in range(20))])
    parts = joined(MIXING[:, :3] @ talk, 3, lambda x: np.linalg.solve(MIXING[:, :3], x)[next(orders), None])
    assert len(parts) > 3
    np.testing.assert_allclose(np.concatenate(parts, axis=-1)[:, 0], talk, atol=1e-4)


def test_fits_that_differ_in_gain_join_without_a_step():
    gains = iter(np.tile([2.0, 1.0], 20))
    parts = joined(noisy(MIXING[:2, :2] @ meeting("01" * 10)[:2]), 1, lambda x: next(gains) * np.ones_like(x)[:1, None])
    assert np.ptp(np.concatenate(parts, axis=-1)) == pytest.approx(1)
    assert np.abs(np.diff(np.concatenate(parts, axis=-1))).max() < 1e-3


@at_most(1)  # with more threads, the peak depends on how their work happens to overlap
def test_memory_does_not_grow_with_length_and_progress_only_rises():
    def peak(repeats):
        signal, shares = InMemory(np.tile(x, repeats), RATE), []
        tracemalloc.start()
        run(signal, Settings("volmin-ao", 3), lambda block: None, progress=lambda stage, share: shares.append(share))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert shares == sorted(shares)
        assert shares[-1] == 1
        return most

    x = noisy(MIXING[:, :3] @ meeting("012" * 7 + "01201201")).astype(np.float32)  # two whole clips of the survey
    bsscli.separate(x, RATE, "volmin-ao", 3)  # imports and compiles
    assert peak(3) < 1.25 * peak(1)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.booleans(), min_size=1, max_size=80).filter(any), st.integers(1, 30))
def test_snippets_are_distinct_audible_seconds_and_gather_returns_them(audible, count):
    levels = np.array(audible, float)
    seconds = snippets(levels, np.arange(len(levels)), count)
    assert len(set(seconds)) == len(seconds) == min(count, sum(audible))
    assert levels[seconds].all()
    clock = np.repeat(np.arange(len(levels), dtype=np.float32), 1000)[None]
    assert gather(InMemory(clock, 1000), seconds)[0, 500::1000].tolist() == seconds.tolist()
