"""What `sources` means: speech before other sound, then the most active, and nothing else forced into their tracks."""

from functools import cache

import numpy as np
import pytest

import bsscli
from tests.rooms import recorded, ring
from tests.shared import RATE, clip, error_db, paired_si_sdr


@cache
def with_fan(name, channels):
    voice = np.pad(clip(name), RATE // 2)[None]
    return recorded(voice, [30], channels, snr=5, steady=-3, noise_at=ring(150, 2), hiss=40)


@cache
def with_jingle(name="tabla"):
    """The first talker says most, and the jingle is the loudest."""
    sources = np.zeros((3, 17, RATE))
    sources[0, [0, 1, 2, 3, 4, 14, 15, 16]] = clip("english").reshape(8, RATE)
    sources[1, 5:9] = clip("italian").reshape(8, RATE)[:4]
    sources[2, 8:14] = 2 * clip(name).reshape(6, RATE)
    return recorded(sources.reshape(3, -1), [20, 130, 250])


def run(scene, sources, **more):
    return bsscli.separate(scene.mixture, RATE, sources=sources, mic=0, **more)


@pytest.mark.parametrize("sources", [None, 1])
def test_a_voice_with_a_fan_is_one_cleaned_voice(sources):
    scene = with_fan("english", 2)
    result = run(scene, sources)
    assert len(result.sources) == 1
    assert paired_si_sdr(scene.references[:, 0], result.sources) > 12  # from 5 dB


@pytest.mark.parametrize(("name", "channels"), [("english", 2), ("italian", 2), ("novel", 4)])
def test_one_more_than_there_is_holds_the_background_and_splits_nobody(name, channels):
    scene = with_fan(name, channels)
    result = run(scene, 2)
    assert (paired_si_sdr(np.stack([scene.references[0, 0], scene.noise[0]]), result.sources) > [12, 6]).all()
    assert sorted(source["kind"] for source in result.report["sources"]) == ["other", "speech"]


def test_tracks_beyond_the_background_are_silent():
    result = run(with_fan("english", 2), 4)
    assert result.sources.any(axis=1).tolist() == [True, True, False, False]
    assert any("holds the background, and 2 are silent" in warning for warning in result.report["warnings"])


@pytest.mark.parametrize(("jingle", "sources"), [("tabla", 1), ("tabla", 2), ("guitar", 2), ("synth", 2)])
def test_fewer_than_there_are_leaves_the_rest_in_the_residual(jingle, sources):
    scene = with_jingle(jingle)
    result, truth = run(scene, sources, residual=True), scene.references[:, 0]
    assert len(result.sources) == sources
    assert paired_si_sdr(truth[:sources], result.sources).min() > 15
    assert error_db(result.residual[0], truth[sources:].sum(axis=0) + scene.noise[0]) < -20
    assert any("on no track" in warning for warning in result.report["warnings"])


@pytest.mark.parametrize(("bounds", "count"), [((1, 2), 2), ((2, 5), 3), ((4, 6), 4)])
def test_a_range_bounds_the_count_and_the_talkers_stay_whole(bounds, count):
    result = run(with_jingle(), bounds)
    assert len(result.sources) == count
    assert paired_si_sdr(with_jingle().references[:2, 0], result.sources).min() > 15
