import json

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

import bsscli
from bsscli.pipeline.confidence import Judge
from bsscli.pipeline.signs import Heard
from tests.shared import RATE, SPEECH

VOICES = np.stack([soundfile.read(SPEECH / f"{name}.flac")[0] for name in ("italian", "russian", "french")])


@pytest.fixture(scope="module")
def pair():
    return bsscli.room(VOICES[:2], RATE, array="circular:4", t60=0.25, snr=45, seed=1)


@pytest.fixture(scope="module")
def meeting():
    return bsscli.room(VOICES, RATE, array="circular:4", t60=0.25, snr=40, turns=True, duration=16, seed=2)


def judge_of(tracks, x, rate=RATE, blocks=1):
    tracks, x = np.float32(tracks), np.float32(x)
    judge, mixture = Judge(rate, guided=True, instantaneous=False), np.broadcast_to(x[0], tracks.shape)
    parts = tracks, mixture, mixture - tracks.sum(axis=0), x
    for block in zip(*(np.array_split(part, blocks, axis=-1) for part in parts), strict=True):
        judge.add(Heard(*block))
    return judge


def figures(*arguments, **options):
    return np.array([30 * source["confidence"] for source in judge_of(*arguments, **options).verdicts()])


def below(hz, x):
    return np.fft.irfft(np.fft.rfft(x) * (np.fft.rfftfreq(x.shape[-1], 1 / RATE) < hz), x.shape[-1])


@pytest.mark.parametrize("blocks", [1, 2])
def test_confidence_falls_as_the_leak_grows(pair, blocks):
    true = pair.references[:, 0]
    found = [figures(true + leak * (true[::-1] - true), pair.mixture, blocks=blocks) for leak in (0, 0.1, 0.4)]
    assert found[0].min() > 15 and found[-1].max() < 7  # the last are at 3.5 dB
    assert (np.diff(found, axis=0) < 0).all()


def test_bands_in_the_wrong_order(pair):
    true = pair.references[:, 0]
    for source in judge_of(true + below(500, true[::-1] - true), pair.mixture).verdicts():
        assert source["confidence"] < 0.3 and max(source["error_db"], key=source["error_db"].get) == "bands"


def test_one_talker_split_in_two(pair):
    a, b = pair.references[:, 0]
    whole, *halves = figures([b, below(700, a), a - below(700, a)], pair.mixture)
    assert min(halves) < 6 and max(halves) < whole


def test_two_talkers_in_one(pair, meeting):
    (lone,) = judge_of(pair.mixture[:1], pair.mixture).verdicts()
    a, b, c = meeting.references[:, 0]
    merged, single = judge_of([a + b, c], meeting.mixture).verdicts()
    for source in (lone, merged):
        assert source["confidence"] <= 0.2 and "more than one source" in source["doubt"]
    assert single["confidence"] > 0.5 and single["doubt"] is None


def test_a_talker_on_no_track(meeting):
    true = meeting.references[:, 0]
    assert judge_of(true[:2], meeting.mixture).missed and not judge_of(true, meeting.mixture).missed


def test_a_faint_copy_is_no_source(pair):
    assert figures(np.outer([0.99, 0.01], pair.mixture[0]), pair.mixture).max() <= 6


def test_a_silent_track_has_none_and_needs_no_warning(pair):
    silent = judge_of([*pair.references[:, 0], 0 * pair.mixture[0]], pair.mixture).verdicts()[2]
    assert (silent["confidence"], silent["doubt"]) == (0, None)


def test_the_default_knows_how_well_it_did(meeting):
    result = bsscli.separate(meeting.mixture, RATE, mic=0)
    true = meeting.references[:, 0]
    for track, source in zip(result.sources, result.report["sources"], strict=True):
        sdr = 10 * np.log10(np.square(true).sum(axis=1) / np.square(true - track).sum(axis=1)).max()
        assert 30 * source["confidence"] == pytest.approx(min(sdr, 30), abs=6)
    assert len(result.sources) == 3 and not result.report["warnings"]


def test_a_doubt_is_a_warning(pair):
    report = bsscli.separate(pair.mixture[:2], RATE, "fastica", 2, domain="time").report  # gains cannot undo a room
    assert all(f"{source['file']}: {source['doubt']}" in report["warnings"] for source in report["sources"])


def test_speech_is_told_from_music():
    paths = sorted((SPEECH.parent / "music").glob("*.flac"))
    scene = bsscli.mix([soundfile.read(path)[0] for path in paths], 22050)
    assert {source["kind"] for source in judge_of(scene.references[:, 0], scene.mixture, 22050).verdicts()} == {"other"}
    assert {source["kind"] for source in judge_of(VOICES, VOICES.sum(axis=0)[None]).verdicts()} == {"speech"}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.sampled_from([0, 1e-20, 1e-3, 1, 1e3]), min_size=1, max_size=4),
    st.sampled_from([1000, 16000, 44100]),
    st.sampled_from([1, 700, 20000]),
    st.sampled_from([0, 1]),
    st.integers(1, 6),
)
def test_any_block_gives_strict_json(gains, rate, length, mixed, channels):
    tracks = np.random.default_rng(0).standard_normal((len(gains), length)) * np.array(gains)[:, None]
    judge = judge_of(tracks, np.tile(mixed * tracks.sum(axis=0), (channels, 1)), rate)
    results = json.loads(json.dumps(judge.verdicts(), allow_nan=False))
    assert len(results) == len(gains) and all(0 <= source["confidence"] <= 1 for source in results)
