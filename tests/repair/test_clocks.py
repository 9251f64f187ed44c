import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from bsscli.dsp.signal import InMemory
from bsscli.repair.clock import Clock
from bsscli.repair.recording import repair
from tests.recordings import drifted, heard, responses, talk
from tests.repair.calls import close_mics, repaired
from tests.shared import RATE, error_db

X = close_mics(2, 5)
PLACES = np.array([70_000, 170_000, 270_000])


def dropped(x, count, places=PLACES):
    rest = np.delete(x, (np.array(places)[:, None] + np.arange(count)).ravel())
    return np.pad(rest, (0, len(x) - len(rest)))


def on_axis(clean):
    return clean.recording.read(0, clean.length - RATE // 2)


@pytest.mark.parametrize("count", [16, 160, 1024])
@pytest.mark.parametrize("channel", [0, 1])
def test_dropped_buffers_are_steps_of_the_channel_that_lost_them(count, channel):
    x = X.copy()
    x[channel] = dropped(x[channel], count)
    clean, _ = repaired(x)
    (steps,) = clean.facts["steps"].values()
    assert list(clean.facts["steps"]) == [str(channel + 1)] and not clean.facts["drift_ppm"]
    assert [step["lost_samples"] for step in steps] == [count] * 3
    assert [step["seconds"] for step in steps] == pytest.approx(PLACES / RATE, abs=0.4)
    assert np.mean(on_axis(clean)[channel] == X[channel, : -RATE // 2]) > 0.96
    np.testing.assert_array_equal(on_axis(clean)[1 - channel], X[1 - channel, : -RATE // 2])
    back = clean.clocks[channel].to_own(clean.recording)
    np.testing.assert_array_equal(back.read(0, back.length)[channel], x[channel])


@pytest.mark.parametrize("count", [441, 512])
def test_steps_are_exact_at_48_khz(count):
    x = soxr.resample(X.T, RATE, 3 * RATE).T
    clean = repair(InMemory(np.array([x[0], dropped(x[1], count, 3 * PLACES)]), 3 * RATE), [1, 2])
    assert [lost for _, lost in clean.clocks[1].steps] == [count] * 3


def test_steps_on_top_of_a_drift():
    clean, _ = repaired([X[0], dropped(drifted(X[1], 80), 160)])
    assert clean.facts["drift_ppm"] == {"2": pytest.approx(80, abs=1)}
    assert [step["lost_samples"] for step in clean.facts["steps"]["2"]] == [160] * 3


@pytest.mark.parametrize("filling", [0, 1])
def test_a_buffer_of_silence_or_one_that_comes_twice_is_taken_out(filling):
    y = np.insert(X[1], 170_000, filling * X[1, 170_000 - 256 : 170_000])[: X.shape[1]]
    clean, _ = repaired([X[0], y])
    np.testing.assert_array_equal(on_axis(clean), X[:, : -RATE // 2])
    assert "gained 256 samples at 10.6 s" in clean.warnings[0]


def test_the_channels_of_one_recorder_share_its_steps():
    x = close_mics(3, 3)
    clean, _ = repaired([x[0], *(dropped(row, 160, PLACES[:2]) for row in x[1:])])
    assert clean.clocks[0] == Clock() and clean.clocks[1] == clean.clocks[2] and len(clean.clocks[1].steps) == 2


@pytest.mark.parametrize("tail", [0, 1])
def test_a_change_of_talker_is_no_step(tail):
    filters = responses(3, [[0, 80], [80, 0]])
    filters[..., 200:] *= tail
    assert not repaired(heard(talk(4, 2, 12) * (np.arange(12 * RATE) // (6 * RATE) == [[0], [1]]), filters))[0].warnings


def test_drift_is_found_although_the_talker_sways():
    places = np.rint(2 + 2 * np.sin(np.arange(20 * RATE) / RATE)).astype(int)
    filters = responses(5, np.outer(range(5), [0, 0.5]))
    filters[..., 131:] = 0.6 * filters[..., 131:] + 0.8 * filters[0, :, 131:]
    x = heard(talk(4, 1, 20) * (places == np.arange(5)[:, None]), filters)
    assert not repaired(x)[0].warnings
    assert repaired([x[0], drifted(x[1], 100)])[0].facts["drift_ppm"] == {"2": pytest.approx(100, abs=3)}


STEPS = st.lists(st.tuples(st.integers(1, 9), st.integers(-90, 90)), max_size=4, unique_by=lambda step: step[0])


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(lag=st.integers(-200, 200), ppm=st.sampled_from([0, 7, -300, 1200]), steps=STEPS, cut=st.integers(0, 12_000))
def test_the_way_back_gives_each_sample_its_place(lag, ppm, steps, cut):
    clock = Clock(lag, ppm * 1e-6, tuple(sorted((1000 * at, count) for at, count in steps)))
    own = soxr.resample(np.random.default_rng(0).standard_normal(6000), 1, 2, "VHQ")[None]
    back = clock.to_own(clock.to_common(InMemory(own, RATE)))
    y, kept = back.read(0, back.length), np.zeros(12_000, bool)
    kept[300:11_000] = True
    for at, count in clock.steps:  # the surplus is gone, and its edges ring
        kept[at - 40 : at + 40 - min(count, 0)] = False
    assert y.shape == own.shape and error_db(y[0, kept], own[0, kept]) < -60
    np.testing.assert_array_equal(np.hstack([back.read(0, cut), back.read(cut, back.length)]), y)
