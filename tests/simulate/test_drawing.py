import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bsscli
from bsscli.simulate.clips import Clips
from bsscli.simulate.drawing import choose
from bsscli.simulate.kinds import KINDS
from tests.shared import SPEECH, SPEECH_FILES, clip

CLIPS = [clip(path.stem, 4000) for path in SPEECH_FILES]
BRIEF = {"rate": 4000, "duration": 2}


def chosen(kind, seeds=200, **fixed):
    return [choose(kind, Clips.of(SPEECH_FILES), seed, fixed)[1] for seed in range(seeds)]


def apart(a, b):
    return np.linalg.norm(np.array(a)[:, None] - np.array(b), axis=2)


@pytest.mark.parametrize("kind", KINDS)
@settings(derandomize=True, deadline=None, max_examples=10)
@given(seed=st.integers(0, 2**32 - 1))
def test_any_seed_gives_a_whole_scene(kind, seed):
    scene = bsscli.draw(kind, CLIPS, seed, **BRIEF)
    np.testing.assert_allclose(scene.references.sum(axis=0) + scene.noise, scene.mixture, atol=1e-6)
    assert scene.mixture.shape[1] == 8000 and scene.mixture.dtype == np.float32 and abs(scene.mixture).max() < 1
    assert len({turn.speaker for turn in scene.turns}) == len(scene.references)


def test_the_seed_decides_and_a_folder_gives_what_its_clips_do():
    first, other = (bsscli.draw("cafe", SPEECH, seed, duration=1).mixture for seed in (1, 2))
    assert np.array_equal(first, bsscli.draw("cafe", list(map(str, SPEECH_FILES)), 1, duration=1).mixture)
    assert not np.array_equal(first[0], other[0])


def test_meetings_vary_widely():
    drawn = chosen("meeting")
    widths = [apart(s["mics"], s["mics"]).max() for s in drawn]
    assert {len(s["mics"]) for s in drawn} == set(range(2, 9)) and {len(s["at"]) for s in drawn} == set(range(2, 7))
    assert min(widths) < 0.035 and max(widths) > 1
    assert min(s["t60"] for s in drawn) < 0.2 and max(s["t60"] for s in drawn) > 0.7
    for name in ("sway", "handheld", "reseats", "noise", "steady", "noise_at"):
        assert 0 < sum(s.get(name) is not None for s in drawn) < len(drawn), name
    assert not any(set(s["sources"]) & set(s.get("noise", [])) for s in drawn)


def test_what_is_fixed_holds_and_leaves_the_rest_alone():
    fixed = {"channels": 3, "sources": 2, "shape": "linear", "width": 0.2, "distance": (1, 1.2), "size": [5, 4, 3]}
    for s, free in zip(chosen("meeting", 30, **fixed, sway=None, snr=(5, 6)), chosen("meeting", 30), strict=True):
        np.testing.assert_allclose(apart(s["mics"], s["mics"])[0], [0, 0.1, 0.2], atol=1e-3)
        assert abs(apart(s["at"], s["mics"])[:, 1] - 1.1).max() < 0.11
        assert s["size"] == [5, 4, 3] and s["sway"] is None and 5 <= s["snr"] <= 6
        assert (s["t60"], s["sources"]) == (free["t60"], free["sources"][:2])


def test_seats_can_lie_in_one_direction():
    def cosine(s):
        a, b = (np.array(s["at"]) - np.mean(s["mics"], axis=0))[:, :2]
        return a @ b / np.linalg.norm(a) / np.linalg.norm(b)

    assert np.median([cosine(s) for s in chosen("meeting", 30, sources=2, in_line=1)]) > 0.99


@pytest.mark.parametrize("kind", ["podcast", "band"])
def test_each_source_is_nearest_to_its_own_microphone(kind):
    for s in chosen(kind):
        assert list(apart(s["at"], s["mics"]).argmin(axis=1)) == list(range(len(s["mics"])))


def test_given_responses_take_the_place_of_the_room():
    responses = bsscli.draw("textbook", CLIPS, sources=3, t60=0.5, **BRIEF).responses
    scene = bsscli.draw("meeting", CLIPS, responses=responses, mismatch=None, background="babble", **BRIEF)
    assert np.array_equal(scene.responses, responses) and scene.noise.any()


def test_a_subfolder_is_one_talker(tmp_path):
    for name in ("all/a/1.flac", "all/a/book/2.flac", "all/b.flac", "all/.hidden/3.flac", "all/old/mixture.flac"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SPEECH_FILES[0], tmp_path / name)
    for name in ("README.txt", "all/a/words.txt", "all/old/scene.json"):
        (tmp_path / name).write_text("{}")
    assert [[path.stem for path in clips] for clips in Clips.of(tmp_path).talkers] == [["1", "2"], ["b"]]


@pytest.mark.parametrize(
    ("kind", "fixed", "message"),
    [
        ("meting", {}, "did you mean 'meeting'"),
        ("meeting", {"chanels": 2}, "did you mean 'channels'"),
        ("panned", {"sway": 0.1}, "no setting of a panned scene called 'sway'"),
        ("meeting", {"sources": 8}, "clips of 7 talkers"),
        ("cafe", {"sources": 7}, "none is left"),
        ("podcast", {"sources": 2, "channels": 3}, "must be the same"),
        ("meeting", {"t60": (0.5, 0.2)}, "a least and a most"),
        ("meeting", {"channels": 2.5}, "whole number"),
        ("meeting", {"channels": None}, "channels must be"),
        ("meeting", {"array": "linear:2", "channels": 4}, "array and channels exclude each other"),
        ("walk", {"preset": "fu2015"}, "preset and walk exclude each other"),
        ("meeting", {"shape": "round"}, "no array shape"),
        ("meeting", {"distance": 9, "size": [4, 4, 3]}, "no place for the sources"),
    ],
)
def test_what_cannot_be_drawn_is_refused_with_its_cause(kind, fixed, message):
    with pytest.raises(bsscli.BsscliError, match=message):
        bsscli.draw(kind, CLIPS, **fixed)
