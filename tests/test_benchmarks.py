"""The benchmarks' own arithmetic."""

import numpy as np
import pytest

import bsscli
from benchmarks.corpus import Corpus
from benchmarks.families import FAMILIES, Case
from benchmarks.words import word_errors
from tests.shared import SAMPLES


def test_a_source_without_a_track_scores_as_the_mixture_and_a_worse_track_is_harm():
    s = 0.05 * np.random.default_rng(0).standard_normal((3, 50_000))
    case = Case.of(bsscli.mix(s, 16_000, matrix=np.eye(3) + 0.1 * np.roll(np.eye(3), 1, axis=1)), close=True)
    figures = case.score(np.stack([s[2] + s[1] / 10**0.5, s[0] + s[1] / 100]))
    np.testing.assert_allclose(figures, [40, 20, 10], atol=0.2)
    assert case.harmed(figures) == 1


def test_word_errors_pair_the_speakers_and_count_what_is_left_over():
    true = [["the", "cat", "sat", "down"], ["good", "morning"]]
    assert word_errors(true, [["good", "morning", "all"], ["a", "cat", "down"]]) == 3
    assert word_errors(true, true[:1]) == 2
    assert word_errors(true, [*true, ["thank", "you"]]) == 2


@pytest.mark.parametrize("name", [name for name, family in FAMILIES.items() if not family.measured])
def test_a_family_has_the_shape_in_its_name(name):
    class Talkers(Corpus):
        def files(self, kind):
            return super().files("speech")

    sources, channels, _ = FAMILIES[name].scene(Talkers(SAMPLES), 1, rate=2000, duration=2).responses.shape
    assert f"{channels}x{sources}" in name.split("-")
