import json

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from bsscli.pipeline.confidence import Judge
from tests.shared import RATE, SPEECH

A, B = TALKERS = np.stack(
    [soundfile.read(SPEECH / f"{name}.flac", dtype="float32")[0] for name in ("english", "russian")]
)


def judged(sources, mixture=A + B, rate=RATE, blocks=1):
    judge = Judge(rate)
    both = np.stack([np.broadcast_to(mixture, np.shape(sources)), sources]).astype(np.float32)
    for block in np.array_split(both, blocks, axis=-1):
        judge.add(*block)
    return judge.verdicts()


def confidences(*arguments, **options):
    return np.array([source["confidence"] for source in judged(*arguments, **options)])


def below(hz, x):
    return np.fft.irfft(np.fft.rfft(x) * (np.fft.rfftfreq(x.shape[-1], 1 / RATE) < hz), x.shape[-1])


@pytest.mark.parametrize("blocks", [1, 5])
def test_confidence_falls_as_the_leak_grows(blocks):
    figures = [confidences(TALKERS + leak * (TALKERS[::-1] - TALKERS), blocks=blocks) for leak in (0, 0.02, 0.1, 0.4)]
    assert figures[0].min() > 0.6 and figures[-1].max() < 0.1
    assert (np.diff(figures, axis=0) < 0).all()


def test_bands_in_the_wrong_order():
    for source in judged(TALKERS + below(500, TALKERS[::-1] - TALKERS)):
        assert source["confidence"] < 0.3 and max(source["error_db"], key=source["error_db"].get) == "bands"


def test_one_talker_split_in_two():
    whole, *halves = confidences([B, below(700, A), A - below(700, A)])
    assert max(halves) < 0.35 and whole > 0.6


@pytest.mark.xfail(strict=True, reason="a track that explains the whole recording is taken for one source")
def test_two_talkers_in_one():
    assert confidences([A + B])[0] < 0.3


def test_a_faint_copy_is_no_source():
    assert confidences([0.99 * (A + B), 0.01 * (A + B)]).max() < 0.1


def test_pauses_and_turns_cost_nothing():
    eighths = np.repeat([[1, 0, 0, 0, 0, 1, 0, 0], [0, 0, 1, 0, 0, 0, 0, 1]], len(A) // 8, axis=1)
    sources = TALKERS * eighths + 1e-4 * np.random.default_rng(0).standard_normal(TALKERS.shape)
    assert confidences(sources, sources.sum(axis=0), blocks=4).min() > 0.9


def test_instruments_that_keep_to_their_bands_are_not_out_of_order():
    music = np.stack([soundfile.read(path)[0] for path in sorted((SPEECH.parent / "music").glob("*.flac"))])
    assert confidences(music, music.sum(axis=0), 22050).min() > 0.5


def test_a_lone_source_must_explain_the_recording():
    assert confidences([A], A)[0] == 1
    assert confidences([A], A + 0.1 * B * A.std() / B.std())[0] == pytest.approx(20 / 30, abs=0.05)


def test_a_silent_source_has_none():
    assert confidences([A, B, 0 * A])[2] == 0


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.sampled_from([0, 1e-20, 1e-3, 1, 1e3]), min_size=1, max_size=4),
    st.sampled_from([1000, 16000, 44100]),
    st.sampled_from([1, 700, 20000]),
    st.sampled_from([0, 1]),
)
def test_any_block_gives_strict_json(gains, rate, length, mixed):
    sources = np.random.default_rng(0).standard_normal((len(gains), length)) * np.array(gains)[:, None]
    results = json.loads(json.dumps(judged(sources, mixed * sources.sum(axis=0), rate), allow_nan=False))
    assert len(results) == len(gains) and all(0 <= source["confidence"] <= 1 for source in results)
