import numpy as np
import pytest
import soxr
from scipy.optimize import rosen, rosen_der

import bsscli
from bsscli.recipes.box_cox import box_cox_linearised
from bsscli.repair.distortion import diagnose
from bsscli.repair.distortion.lbfgs import minimise
from bsscli.scoring.metrics.measures import nmse, si_sdr
from tests.flat_scenes import matrix, mixture, recorded, talkers
from tests.recordings import heard, responses
from tests.repair.calls import echo, hissy, turns
from tests.shared import RATE, error_db


def clipped(x, share=0.1):
    level = np.quantile(np.abs(x), 1 - share)
    return np.clip(x, -level, level)


def saturated(x):
    return np.tanh(4 * x / np.abs(x).max()) * np.abs(x).max() / 4


@pytest.mark.parametrize("instantaneous", [True, False])
@pytest.mark.parametrize(("curve", "word"), [(clipped, "clipped"), (saturated, "saturated")])
def test_distortion_is_named_and_undone(curve, word, instantaneous):
    x = mixture(3, 4) if instantaneous else recorded(heard(talkers(2), responses(0, [[0, 2], [0, -2]])))
    found = diagnose(curve(x), RATE, instantaneous)
    assert word in found.description
    assert error_db(found.undo(curve(x)), x) < error_db(curve(x), x) - 6


def test_declipping_changes_only_the_clipped_samples_and_only_outwards():
    x = mixture(3, 3)
    y = np.minimum(x, np.float32([[2], [np.inf], [np.inf]]))
    restored = diagnose(y, RATE, True).undo(y)
    np.testing.assert_array_equal(restored[y < 1.99], y[y < 1.99])
    np.testing.assert_array_equal(restored[1:], y[1:])
    assert (restored > y - 1e-5).all()
    assert error_db(restored, x) < error_db(y, x) - 10


def test_flat_tops_are_found_under_noise():
    assert "clipped" in diagnose(recorded(clipped(mixture(3, 4)), 40), RATE, True).description


def test_clipping_is_undone_after_resampling():
    x, y = (soxr.resample(version.T, RATE, 2 * RATE).T for version in (mixture(2, 3), clipped(mixture(2, 3), 0.05)))
    assert error_db(diagnose(y, 2 * RATE, True).undo(y), x) < error_db(y, x) - 3


@pytest.mark.parametrize("curve", [clipped, saturated])
def test_a_diagnosis_serves_other_clips_of_the_recording(curve):
    x = mixture(3, 3)
    y = curve(x)
    found = diagnose(y[:, : 2 * RATE], RATE, True)
    assert error_db(found.undo(y[:, 2 * RATE :]), x[:, 2 * RATE :]) < error_db(y[:, 2 * RATE :], x[:, 2 * RATE :]) - 5
    assert not found.undo(np.zeros((3, 600), np.float32)).round(4).any()


@pytest.mark.parametrize("curve", [np.asarray, clipped, np.tanh, lambda s: np.minimum(s, 2)])
@pytest.mark.parametrize(("channels", "sources"), [(2, 1), (2, 2), (3, 4)])
def test_what_happened_before_the_mixing_is_left_alone(curve, channels, sources):
    s = curve(talkers(sources))
    assert diagnose(recorded(matrix(channels, sources) @ s), RATE, True) is None
    assert all(box_cox_linearised(source - source.mean(), RATE) is None for source in s)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_exponential_is_undone(sign):
    s = talkers(1)
    y = sign * np.exp(s[0] / np.abs(s).max())
    assert si_sdr(s, box_cox_linearised(y - y.mean(), RATE)[None])[0] > 30


@pytest.mark.parametrize(
    ("before", "after", "word", "bound"),
    [
        (np.exp, np.asarray, "One-sided", -13),
        (np.asarray, saturated, "saturated", -15),
        (np.asarray, clipped, "clipped", -15),
    ],
)
def test_the_default_repairs_and_says_so(before, after, word, bound):
    s = talkers(4) / np.abs(talkers(4)).max(axis=1, keepdims=True)
    result = bsscli.separate(recorded(after(matrix(3, 4) @ before(s)), 45), RATE)
    assert len(result.sources) == 4
    assert nmse(s, result.sources) < bound
    assert word in " ".join(result.report["why"] + result.report["warnings"])


@pytest.mark.parametrize("seconds", [0.008, 0.015, 0.025])
def test_a_caller_who_was_clipped_before_a_late_echo_is_left_alone(seconds):
    a, b = turns()[0], clipped(turns()[1], 0.015)
    x = hissy(a + echo(b, seconds, 0.7), b)
    assert diagnose((x / x.std()).astype(np.float32), RATE, False) is None


@pytest.mark.parametrize(("limit", "best"), [(5, [1, 1]), (0.5, [0.5, 0.25])])
def test_lbfgs_finds_the_least_within_its_box(limit, best):
    found = minimise(lambda x: (rosen(x), rosen_der(x)), np.zeros(2), np.full(2, limit), 80)
    np.testing.assert_allclose(found, best, atol=5e-3)
