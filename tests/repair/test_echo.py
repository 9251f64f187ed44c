import numpy as np
import pytest

import bsscli
from tests.recordings import drifted
from tests.repair.calls import close_mics, echo, hissy, repaired, through, turns
from tests.shared import RATE, clip, error_db

A, B = S = turns()


@pytest.mark.parametrize(("seconds", "gain"), [(0.04, 0.7), (0.12, 2), (0.18, 0.05), (0.5, 0.7)])
@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_late_echo_is_removed_and_no_channel_moves(seconds, gain, order):
    x = hissy(A + echo(B, seconds, gain), B)[order]
    clean, y = repaired(x)
    assert error_db(y[order][0], A) < -26 and error_db(y[order][1], B) < -40
    assert clean.facts["echo_seconds"] == {str(order[0] + 1): {str(order[1] + 1): pytest.approx(seconds, abs=0.002)}}
    assert len(clean.warnings) == 1
    np.testing.assert_array_equal(clean.recording.read(0, clean.length), x)


@pytest.mark.parametrize("sent_on", [0, 1])
def test_echo_in_both_directions(sent_on):
    heard = echo(B, 0.12, 0.5)
    _, y = repaired(hissy(A + heard, B + echo(A + sent_on * heard, 0.3, 0.3, 1)))
    assert error_db(y[0], A) < -24 and error_db(y[1], B) < -24


def test_a_caller_in_two_microphones_of_one_room():
    far, near = turns(3)[2], np.array([[1, 0.3], [0.3, 1]]) @ turns(3)[:2]
    x = hissy(near[0] + echo(far, 0.15, 0.4), near[1] + echo(far, 0.152, 0.4, 1), far + echo(near.sum(0), 0.2, 0.1, 2))
    assert all(error_db(row, truth) < -25 for row, truth in zip(repaired(x)[1], [*near, far], strict=True))


def test_a_long_call_whose_delay_jumps():
    a, b = turns(2, 8)
    x = hissy(a + np.where(np.arange(len(a)) < 21 * RATE, echo(b, 0.12, 0.7), echo(b, 0.16, 0.7)), b)
    clean, y = repaired(x)
    assert error_db(y[0], a) < -20 and not clean.facts["steps"]


def test_a_call_on_two_clocks_keeps_its_start():
    clean, y = repaired(hissy(B, drifted(A + echo(B, 0.2, 0.7), 90)))
    assert clean.facts["drift_ppm"] == {"2": pytest.approx(90, abs=1)} and error_db(y[1], A) < -18


def test_no_echo_is_put_into_a_muted_stretch():
    x = hissy(A + echo(B, 0.12, 0.7), B)
    x[0, 8 * RATE :] *= 1e-3
    assert np.abs(repaired(x)[1][0, 8 * RATE + 2000 :]).max() < 1e-3


def test_the_images_and_the_residual_sum_to_the_recording():
    x = hissy(A + echo(B, 0.12, 0.7), B)
    result = bsscli.separate(x, RATE, "auxiva", 2, mic="all", residual=True)
    assert error_db(result.sources.sum(axis=0) + result.residual, x) < -100
    assert error_db(result.sources[0, 0], A) < -20 and error_db(result.sources[1, 1], B) < -20


def test_a_channel_that_is_late_with_everything_is_lined_up_instead():
    x = close_mics()
    clean, y = repaired([x[0], np.roll(x[1], 3200)])
    assert clean.facts["offset_seconds"] == {"2": pytest.approx(0.2, abs=1e-4)} and not clean.facts["echo_seconds"]
    assert min(error_db(np.roll(y[1], n)[:-RATE], x[1, :-RATE]) for n in (-1, 0, 1)) < -40


def test_a_loop_is_no_echo():
    beat = np.tile(clip("tabla")[RATE : RATE + 4000], 30)
    assert not repaired(hissy(beat + echo(A, 0, 0.3)[:120_000], through(beat, [0, 0.5, 0.2]) + A[:120_000]))[0].warnings
