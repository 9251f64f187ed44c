import numpy as np
import pytest
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate

from bsscli.audio.rttm import Turn
from bsscli.scoring.metrics.der import der, turn_errors

THEIR_NAMES = {"speech": "total", "missed": "missed detection", "false_alarm": "false alarm", "confused": "confusion"}


def meeting(rng):
    """Up to four speakers, who overlap each other. Times lie on a grid, so that many coincide."""
    ends = (np.sort(rng.choice(240, 2 * rng.integers(1, 9), replace=False)) / 4 for _ in range(rng.integers(5)))
    return [Turn(f"s{k}", *span) for k, own in enumerate(ends) for span in own.reshape(-1, 2)]


def annotation(turns):
    made = Annotation()
    for track, (name, start, end) in enumerate(turns):
        made[Segment(start, end), track] = name
    return made


@pytest.mark.parametrize(("collar", "span"), [(0, (0, 60)), (0.25, (0, 60)), (0.4, (10.1, 47))])
def test_der_is_pyannotes(collar, span):
    rng, theirs, parts = np.random.default_rng(0), DiarizationErrorRate(collar=2 * collar), []
    for _ in range(30):
        true, found = meeting(rng), meeting(rng)
        parts.append(turn_errors(true, found, collar, span))
        expected = theirs(annotation(true), annotation(found), uem=Timeline([Segment(*span)]), detailed=True)
        assert parts[-1] == pytest.approx({name: expected[own] for name, own in THEIR_NAMES.items()}, abs=1e-5)
    assert der(parts) == pytest.approx(abs(theirs), abs=1e-5)


def test_nobody_overlaps_themselves():
    errors = turn_errors([Turn("a", 0, 4), Turn("a", 2, 6)], [Turn("x", 0, 6), Turn("x", 1, 2)], 0, (0, 9))
    assert errors == {"speech": 6, "missed": 0, "false_alarm": 0, "confused": 0}


def test_there_is_no_rate_without_speech():
    assert der([turn_errors([], [Turn("x", 0, 1)], 0.25, (0, 9))]) is None
