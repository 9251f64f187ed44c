"""The benchmarks' own arithmetic."""

import importlib
import pkgutil
import re

import numpy as np
import pytest

import benchmarks
import bsscli
from benchmarks import confidence, counting, quality
from benchmarks.corpus import Corpus
from benchmarks.families import FAMILIES, Case
from benchmarks.report import PAGES, publish
from benchmarks.words import word_errors
from tests.shared import ROOT, SAMPLES


def test_a_source_without_a_track_scores_as_the_mixture_and_a_worse_track_is_harm():
    s = 0.05 * np.random.default_rng(0).standard_normal((3, 50_000))
    case = Case.of(bsscli.mix(s, 16_000, matrix=np.eye(3) + 0.1 * np.roll(np.eye(3), 1, axis=1)), close=True)
    figures = case.score(np.stack([s[2] + s[1] / 10**0.5, s[0] + s[1] / 100]))
    np.testing.assert_allclose(figures, [40, 20, 10], atol=0.2)
    assert case.harmed(figures) == 1


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(benchmarks.__path__)])
def test_a_benchmark_finds_what_it_imports(name):
    assert importlib.import_module(f"benchmarks.{name}").__doc__


@pytest.mark.parametrize("figure", ["1\n2", ""])
def test_figures_replace_only_their_own_place_and_only_when_asked(figure, tmp_path):
    page, old = tmp_path / "page.md", f"a <!--one-->{figure}<!--end--> b <!--one-more-->3<!--end-->"
    page.write_text(old)
    publish({"one": r"\1"}, write=False, pages=[page])
    assert page.read_text() == old
    publish({"one": r"\1"}, write=True, pages=[page])
    assert page.read_text() == r"a <!--one-->\1<!--end--> b <!--one-more-->3<!--end-->"


def test_every_place_for_a_figure_in_the_manual_has_a_benchmark():
    code = "".join(path.read_text("utf-8") for path in ROOT.glob("benchmarks/*.py"))
    places = [
        name for page in PAGES for name in re.findall(r"<!--([\w-]+)-->.*?<!--end-->", page.read_text("utf-8"), re.S)
    ]
    assert len(set(places)) == len(places) > 0
    assert [name for name in places if f'"{name}":' not in code] == []


def test_the_summaries_count_losses_harm_and_overrated_tracks():
    texts = quality.summary(
        [
            quality.Trial("sway-2x2", 101, before=0, ours=12, sources=2, tracks=2, harmed=0, theirs=5, rival="ilrma"),
            quality.Trial("sway-2x2", 102, before=2, ours=4.0, sources=2, tracks=3, harmed=1, theirs=7, rival="auxiva"),
        ]
    )
    assert "| sway-2x2 | 1.0 | 6.0 | 8.0 | 4.0 | 1/2 | 1 |" in texts["quality"]
    assert "1 of the 2 scenes, by most in: sway-2x2 102, auxiva, 3.0 dB" in texts["losses"]
    assert "1 of 4 sources" in texts["quality-headline"]
    assert "| **all** | 1 | 2 | 0 |" in counting.summary([("cafe", 0), ("cafe", -2), ("walk", 0)])["counting"]
    assert confidence.row("", [(3, 0.5), (20, 0.6), (40, 1)]) == ["", 3, 21, "0.70", "1.00", 2, 1]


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
