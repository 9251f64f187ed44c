from types import SimpleNamespace

import numpy as np
import pytest

from bsscli.analysis import talkers


@pytest.mark.parametrize(
    ("alike", "owners", "said"), [(6, [0, 0], "followed"), (4.5, [0, 1], "-k 1 joins"), (0, [0, 1], "")]
)
def test_a_change_of_seat_is_followed_or_doubted_by_the_voices(monkeypatch, alike, owners, said):
    def seat(first):  # with one turn, so that the order of the turns says nothing
        counts = 100.0 * (abs(np.arange(1000) - first - 100) < 100)
        return SimpleNamespace(counts=lambda start, stop: counts, speech=5, place=SimpleNamespace(voice=np.ones(3)))

    monkeypatch.setattr(talkers, "same_voice", lambda a, b: alike)
    found = talkers.talkers([seat(100), seat(600)], 1000, (1, 16))
    assert found.owners.tolist() == owners
    assert [said in warning for warning in found.warnings] == [True] * bool(said)
