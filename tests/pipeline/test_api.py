"""What `bsscli.separate` promises, whatever the method."""

import json
from dataclasses import replace

import numpy as np
import pytest

import bsscli
from bsscli.bss.model import Notes
from bsscli.errors import InputError, UsageError
from bsscli.kernels import threads
from bsscli.methods import volmin_ao
from tests.shared import RATE

CLOSE = np.array([[0.1, 1.0], [0.8, 0.1]])  # the second talker has the first microphone


@pytest.fixture(scope="module")
def talkers(two_talkers):
    centred = two_talkers - two_talkers.mean(axis=1, keepdims=True)
    return 0.05 * centred / centred.std(axis=1, keepdims=True)


def close(found, truth, db=-25):
    return found.shape == truth.shape and np.sum((found - truth) ** 2) <= 10 ** (db / 10) * np.sum(truth**2)


def mics(result):
    return [source["mic"] for source in result.report["sources"]]


@pytest.mark.parametrize("gains", [(1, 1), (1, 30), (30, 1)])
def test_a_close_microphone_keeps_its_own_talker_whatever_its_gain(talkers, gains):
    mixing = CLOSE * np.array(gains)[:, None]
    result = bsscli.separate(mixing @ talkers, RATE, sources=2)
    assert mics(result) == [1, 2]
    assert close(result.sources[0], mixing[0, 1] * talkers[1])
    assert close(result.sources[1], mixing[1, 0] * talkers[0])


def test_within_3_db_the_lowest_channel_wins_and_the_louder_source_comes_first(talkers):
    mixing = np.array([[0.9, 1.2], [1.0, -1.1]])
    result = bsscli.separate(mixing @ talkers, RATE)
    assert mics(result) == [1, 1]
    assert close(result.sources, (mixing[0, :, None] * talkers)[::-1])


def test_a_given_microphone_counts_from_0_and_is_reported_from_1(talkers):
    result = bsscli.separate(CLOSE @ talkers, RATE, mic=1)
    assert (result.report["mic"], mics(result)) == (2, [2, 2])
    assert close(result.sources, CLOSE[1, :, None] * talkers)


def test_the_report_gives_true_levels_and_mixing_in_the_order_of_the_sources(talkers):
    report = bsscli.separate(CLOSE @ talkers, RATE).report
    assert [source["level_db"] for source in report["sources"]] == pytest.approx(20 * np.log10([0.05, 0.04]), abs=0.2)
    assert np.abs(report["mixing_matrix"]) == pytest.approx((CLOSE / np.linalg.norm(CLOSE, axis=0))[:, ::-1], abs=0.02)
    assert [source["file"] for source in report["sources"]] == ["source_1.wav", "source_2.wav"]


@pytest.mark.parametrize("method", ["auto", "auxiva"])
def test_images_and_residual_sum_to_the_recording(talkers, method):
    hiss = 0.002 * np.random.default_rng(0).standard_normal((3, talkers.shape[1]))
    x = np.vstack([CLOSE, [0.5, -0.5]]) @ talkers + hiss + 0.1
    result = bsscli.separate(x, RATE, method, 2, mic="all", residual=True)
    assert result.sources.shape == (2, *x.shape)
    np.testing.assert_allclose(result.sources.sum(axis=0) + result.residual, x, atol=1e-6)
    assert result.residual.std() < x.std() / 2


def test_channels_that_are_set_aside_keep_their_numbers_and_can_be_heard(talkers):
    mixing = np.array([[0, 0], CLOSE[0], CLOSE[1], CLOSE.sum(axis=0) / 2])
    result = bsscli.separate(mixing @ talkers, RATE, mic="all")
    assert list(result.report["input"]["set_aside"]) == ["1", "4"]
    assert mics(result) == [2, 3]
    assert close(result.sources, (mixing.T[:, :, None] * talkers[:, None])[::-1])
    assert close(bsscli.separate(mixing @ talkers, RATE, mic=3).sources, (mixing[3, :, None] * talkers)[::-1])
    with pytest.raises(InputError, match="channel 1 holds no usable sound"):
        bsscli.separate(mixing @ talkers, RATE, mic=0)
    with pytest.raises(InputError, match="only 4 channels"):
        bsscli.separate(mixing @ talkers, RATE, mic=4)


@pytest.mark.parametrize("given", [{"mic": -1}, {"mic": "left"}, {"sources": 0}, {"sources": 2.5}, {"seed": -1}])
def test_impossible_settings_are_refused(talkers, given):
    with pytest.raises(UsageError):
        bsscli.separate(CLOSE @ talkers, RATE, **given)


@pytest.mark.parametrize(("bounds", "count"), [((1, 4), 2), ((1, 1), 1), ((3, 4), 3), ([np.int8(1), np.uint64(2)], 2)])
def test_a_range_holds_the_count(talkers, bounds, count):
    assert len(bsscli.separate(CLOSE @ talkers, RATE, sources=bounds).sources) == count


@pytest.mark.parametrize("kind", [np.int8, np.uint8, np.int16, np.int64, np.uint64])
def test_the_report_is_strict_json_even_from_numpy_arguments(talkers, kind):
    two, one = kind(2), kind(1)
    report = bsscli.separate(CLOSE @ talkers, np.int16(RATE), sources=two, mic=one, seed=one, iterations=two).report
    assert json.loads(json.dumps(report, allow_nan=False)) == report
    assert (report["format"], report["version"]) == (1, bsscli.__version__)
    assert report["input"]["samples"] == talkers.shape[1]


def test_scores_take_narrow_numpy_integers(talkers):
    sizes = {"window": np.int16(RATE), "hop": np.int16(RATE // 2), "filter_length": np.int8(100)}
    narrow, plain = (
        bsscli.evaluate(talkers, CLOSE @ talkers, **given) for given in (sizes, {n: int(v) for n, v in sizes.items()})
    )
    np.testing.assert_array_equal(narrow.windows.sdr, plain.windows.sdr)


def test_the_reasons_of_a_method_join_those_of_auto(talkers, monkeypatch):
    def explained(problem, options, separate=volmin_ao.separate):
        return replace(separate(problem, options), notes=Notes(taps=3, why=("A reason.",)))

    monkeypatch.setattr(volmin_ao, "separate", explained)
    report = bsscli.separate(CLOSE @ talkers, RATE, "volmin-ao").report
    assert report["why"][1:][-1] == "A reason."
    assert report["options"]["taps"] == 3
    assert "why" not in report["options"]


@pytest.mark.parametrize("delay", [0, 5], ids=["instantaneous", "delayed"])
def test_one_thread_and_two_give_the_same_bytes(talkers, monkeypatch, delay):
    def separated(count):
        with threads.at_most(count):
            assert threads.thread_count() == count
            return bsscli.separate(x, RATE).sources.tobytes()

    monkeypatch.setattr(threads, "usable_cores", lambda: 2)
    x = talkers + 0.6 * np.roll(talkers[::-1], delay, axis=1)
    assert separated(1) == separated(2)


@pytest.mark.parametrize("name", ["method", "domain", "sources", "mic", "seed"])
@pytest.mark.parametrize("value", [True, 1.5, [], np.arange(2)], ids=repr)
def test_an_argument_of_the_wrong_type_is_wrong_usage(talkers, name, value):
    with pytest.raises(UsageError, match=name):
        bsscli.separate(CLOSE @ talkers, RATE, **{name: value})


def test_one_panned_source_is_not_split_into_copies(talkers):
    with pytest.raises(InputError, match="one place"):
        bsscli.separate(np.outer([1, 0.4], talkers[0]), RATE, sources=2)


def test_a_scene_needs_a_list_of_sources():
    with pytest.raises(UsageError, match="list or an array"):
        bsscli.mix(None, RATE)
