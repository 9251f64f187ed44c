import numpy as np
import pytest
import soxr

from bsscli.audio.resample import resampled
from bsscli.dsp.signal import InMemory
from bsscli.errors import InputError, UsageError
from bsscli.repair.assemble import open_input
from bsscli.repair.recording import repair
from tests.recordings import drifted, encoded, heard, responses, room, stamped, talk
from tests.repair.calls import close_mics, echo, hissy, turns
from tests.shared import RATE, clip, error_db

X = room(3)
DAY = 86_400 * RATE


@pytest.fixture
def given(tmp_path):
    def run(*files, **options):
        paths = [tmp_path / f"{n}.wav" for n in range(len(files))]
        for path, data in zip(paths, files, strict=True):
            path.write_bytes(data if isinstance(data, bytes) else encoded(data))
        with open_input(paths, **options) as recording:
            return recording.read(0, recording.length), recording

    return run


@pytest.mark.parametrize("rate", [4000, 11_025, 44_100, 48_001])
def test_any_part_of_a_resampled_signal(rate):
    signal, whole = resampled(InMemory(X, RATE), rate), soxr.resample(X.T, RATE, rate, "VHQ").T
    assert (signal.rate, signal.length) == (rate, whole.shape[1])
    for start, stop in (0, 100), (12_345, 20_000), (signal.length - 50, signal.length):
        np.testing.assert_allclose(signal.read(start, stop), whole[:, start:stop], atol=1e-5)


def test_channels_start_and_duration(given):
    x, recording = given(stamped(encoded(X), 1000), channels=[3, 1], start=1.5, duration=2)
    np.testing.assert_allclose(x, X[[2, 0], 24_000:56_000], atol=1e-6)
    assert (recording.numbers, recording.time_reference) == ([3, 1], 25_000)
    assert given(X, start=5, duration=1e308)[0].shape == (3, RATE)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"channels": [1, 4]}, InputError),
        ({"start": 6}, InputError),
        ({"channels": [1, 1]}, UsageError),
        ({"start": np.nan}, UsageError),
        ({"duration": 0}, UsageError),
    ],
)
def test_impossible_parts(given, options, error):
    with pytest.raises(error):
        given(X, **options)


def test_join_follows_the_stamps_and_says_when_there_is_a_gap(given):
    a, b, c = (stamped(encoded(X[:, at : at + 32_000]), 7 + at) for at in (0, 32_000, 64_000))
    x, recording = given(b, c, a, join=True, start=1)
    np.testing.assert_allclose(x, X[:, RATE:], atol=1e-6)
    assert recording.time_reference == 7 + RATE
    assert "+2.000 s" in given(a, c, join=True)[1].warnings[0]
    assert not given(X, X, join=True)[1].warnings
    with pytest.raises(InputError, match=r"1\.wav: 2 channels"):
        given(X, X[:2], join=True)


def test_tracks_in_sync_keep_their_acoustic_delays(given):
    far = heard(talk(3, 1, 6), responses(4, [[0, 120]]))
    for truth, cut in (X, None), (far, None), (far, -9000), (np.tile(X[:, :RATE], 6), -9000):
        x, recording = given(truth[0], *truth[1:, :cut], tracks=True)
        np.testing.assert_allclose(x[:, :cut], truth[:, :cut], atol=1e-6)
        assert x.shape == truth.shape and not recording.warnings


@pytest.mark.parametrize("late", [400, 9000, 40_000])
@pytest.mark.parametrize("which", [0, 1])
def test_late_track_is_lined_up_by_its_sound(given, late, which):
    x, recording = given(*(X[c, late * (c == which) :] for c in range(2)), tracks=True)
    misses = [
        lag
        for lag in range(-4, 5)
        if error_db(np.roll(x[which], lag)[late + 9 : 90_000], X[which, late + 9 : 90_000]) < -60
    ]
    assert misses and abs(x.shape[1] - X.shape[1]) <= 4 and "lined up" in recording.warnings[0]


def test_stamps_place_tracks_exactly_unless_the_sound_disagrees(given):
    x, recording = given(stamped(encoded(X[0, 5001:]), 15_001), stamped(encoded(X[1]), 10_000), tracks=True)
    np.testing.assert_allclose(x[:, 5001:], X[:2, 5001:], atol=1e-6)
    assert recording.time_reference == 10_000
    x, _ = given(stamped(encoded(X[0]), 10_000), stamped(encoded(X[1]), 30_000), tracks=True)
    assert x.shape == X[:2].shape


def test_without_aligning_tracks_start_together(given):
    x, recording = given(stamped(encoded(X[0]), 0), stamped(encoded(X[1, 9000:]), 9000), tracks=True, align=False)
    np.testing.assert_allclose(x[1, :-9000], X[1, 9000:], atol=1e-6)
    assert not recording.warnings


def test_tracks_of_different_rates_and_depths(given):
    high = soxr.resample(X[1], RATE, 48_000)
    x, recording = given(encoded(X[0], "PCM_16"), encoded(high, rate=48_000), tracks=True)
    assert (recording.rate, recording.bits) == (48_000, 24)
    assert error_db(x, soxr.resample(X[:2].T, RATE, 48_000).T) < -50


def test_unrelated_tracks_start_together(given):
    a, b = talk(5, 2, 6) / 4
    x, recording = given(a, b[:-999], tracks=True)
    assert x.shape[1] == len(a) and "shares no sound" in recording.warnings[0]


def test_late_track_on_its_own_clock(given):
    truth = room(2, 60)
    x, _ = given(truth[0], drifted(truth[1, 20 * RATE :], -150), tracks=True)
    assert repair(InMemory(x, RATE), [1, 2]).facts["drift_ppm"]["2"] == pytest.approx(-150, abs=0.3)


@pytest.mark.parametrize("form", ["alike", "stamped", "longer"])
@pytest.mark.parametrize(("there", "back"), [(0.03, 0), (0, 0.7), (0.1, 0.05)])
def test_a_leak_moves_no_track(given, form, there, back):
    a, b = turns()
    truth = hissy(a + echo(b, 0.18, there), b + echo(a, 0.25, back))
    files = [encoded(truth[0]), encoded(truth[1, : -999 if form == "longer" else None])]
    x, recording = given(*(stamped(file, 5000) if form == "stamped" else file for file in files), tracks=True)
    np.testing.assert_allclose(x[:, :-999], truth[:, :-999], atol=1e-6)
    assert not recording.warnings


def test_tracks_of_one_length_that_start_apart_are_lined_up(given):
    _, recording = given(close_mics()[0, :-3000], close_mics()[1, 3000:], tracks=True)
    assert recording.parts[1].start == pytest.approx(3000, abs=2)


def test_a_leak_places_a_track_that_starts_far_off(given):
    a, b = turns()
    _, recording = given(hissy(a + echo(b, 0.1, 0.3))[0], hissy(b)[0, 2 * RATE :], tracks=True)
    assert recording.parts[1].start == pytest.approx(2.1 * RATE, abs=20)


def test_what_does_not_loop_places_a_track(given):
    voice = turns(2, 3).sum(axis=0)
    x = heard(np.array([np.resize(clip("tabla")[:24_000], len(voice)), voice]), responses(1, [[0, 3], [0, -3]]))
    assert given(x[0], x[1, 100_000:], tracks=True)[1].parts[1].start == pytest.approx(100_000, abs=4)


def test_no_clock_is_corrected_in_tracks_that_are_said_to_be_in_sync(tmp_path):
    paths = [tmp_path / "a.wav", tmp_path / "b.wav"]
    for path, row in zip(paths, (X[0], drifted(X[1], 80)), strict=True):
        path.write_bytes(encoded(row))
    for align in True, False:
        with open_input(paths, tracks=True, align=align) as recording:
            assert bool(repair(recording, [1, 2]).facts["drift_ppm"]) == align


def test_join_across_midnight(given):
    a, b, c = (stamped(encoded(X[:, at : at + 32_000]), (at - 40_000) % DAY) for at in (0, 32_000, 64_000))
    assert not given(a, b, c, join=True)[1].warnings
    x, recording = given(c, a, b, join=True, start=3)
    np.testing.assert_allclose(x, X[:, 3 * RATE :], atol=1e-6)
    assert recording.time_reference == 8000


@pytest.mark.parametrize("after", [0, 3000])
def test_tracks_across_midnight(given, after):
    a, b = talk(5, 2, 6) / 4
    _, recording = given(stamped(encoded(a), after), stamped(encoded(b), DAY - 5000), tracks=True)
    assert [part.start for part in recording.parts] == [5000 + after, 0] and recording.time_reference == DAY - 5000


@pytest.mark.parametrize("lost", [0, 5000])
@pytest.mark.parametrize("order", [[0, 1, 2], [1, 0, 2], [2, 0, 1]])
@pytest.mark.parametrize("truth", [room(3, 12), close_mics(3)])
def test_channels_that_change_order_between_files_are_followed(given, truth, order, lost):
    x, recording = given(truth[:, :100_000], truth[order, 100_000 + lost :], join=True)
    np.testing.assert_allclose(x, np.delete(truth, np.s_[100_000 : 100_000 + lost], axis=1), atol=1e-6)
    assert recording.parts[1].numbers == tuple(np.add(order, 1)) and bool(recording.warnings) == (order != [0, 1, 2])


def test_a_swap_in_a_panned_mix_shows_at_the_seam(given):
    truth = np.array([[1, 0.3], [0.3, 1]]) @ turns()
    np.testing.assert_allclose(given(truth[:, :60_000], truth[::-1, 60_000:], join=True)[0], truth, atol=1e-6)


def test_another_talker_in_the_next_file_is_no_swap(given):
    assert not given(close_mics()[:, :40_000], close_mics()[:, 52_000:76_000], join=True)[1].warnings


def test_parts_say_where_each_file_lies(given):
    files = stamped(encoded(X[:2, 4000:], "PCM_16"), 14_000), stamped(encoded(X[2]), 10_000)
    first, second = given(*files, tracks=True, channels=[3, 1], start=1)[1].parts
    assert (first.path.name, first.start, first.length, first.numbers, first.bits) == (
        "0.wav",
        -12_000,
        92_000,
        (1, 2),
        16,
    )
    assert (second.start, second.numbers, second.time_reference) == (-RATE, (3,), 10_000)
    assert [(part.start, part.numbers) for part in given(X, start=1)[1].parts] == [(-RATE, (1, 2, 3))]
