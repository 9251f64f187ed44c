"""Furnished rooms, movement, turns and noise, against what physics and the settings say."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import bsscli
from tests.shared import RATE, clip, error_db

TALKERS = [clip(name) for name in ("english", "french", "novel")]
WHITE = 0.02 * np.random.default_rng(0).standard_normal(4 * RATE)
PAIR = [[3, 2.2, 1.2], [3.1, 2.2, 1.2]]


def band(x, low, high):
    return signal.sosfiltfilt(signal.butter(4, (low, high), "band", fs=RATE, output="sos"), x)


def likeness(a, b):
    return np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b)


def diffuse(low, high, metres):
    return np.sinc(2 * np.linspace(low, high) * metres / 343).mean()


def tone(hertz, seconds):
    return 0.05 * np.sin(2 * np.pi * hertz * np.arange(seconds * RATE) / RATE)


@pytest.mark.parametrize(("size", "t60"), [((6, 5, 3), 0.4), ((20, 3, 2.5), 0.8), ((4, 3.5, 2.5), 0.15)])
def test_a_furnished_room_decays_as_asked_and_sooner_in_the_treble(size, t60):
    from pyroomacoustics.experimental import measure_rt60

    scene = bsscli.room([WHITE[:2000]] * 3, RATE, size=size, t60=t60, furnished=True)
    middle, treble = (
        np.mean([measure_rt60(h, RATE, decay_db=30) for h in band(np.vstack(scene.responses), *edges)])
        for edges in ((500, 1000), (3600, 4400))
    )
    assert middle == pytest.approx(t60, rel=0.1)
    assert treble == pytest.approx(scene.description["measured"]["t60_at_4_khz"], rel=0.1) and treble < middle


def test_its_reverberation_is_as_loud_as_sabine_says():
    scenes = [bsscli.room([WHITE[:2000]], RATE, t60=0.6, mics=PAIR, furnished=True, seed=seed) for seed in range(8)]
    spectra = np.fft.rfft([scene.responses[0, :, RATE // 20 :] for scene in scenes], RATE)[..., 500:1000]
    after_50_ms = 16 * np.pi / (0.161 * 90 / 0.6) * 10 ** (-6 * 0.05 / 0.6)
    assert -3 < 10 * np.log10(np.mean(abs(spectra) ** 2) / after_50_ms) < 0  # a source that faces a way radiates less


@pytest.mark.parametrize("rate", [8000, 44_100])
def test_a_source_that_hardly_moves_sounds_like_one_that_stands(rate):
    source = signal.resample_poly(band(WHITE[:RATE], 50, 2500) * np.hanning(RATE), rate, RATE)
    options = {"mics": PAIR, "mismatch": 3, "shadow": 6, "t60": 0.2}
    still, moved = (bsscli.room([source], rate, sway=sway, **options).mixture for sway in (0, 1e-6))
    assert -100 < error_db(moved, still) < -35


def test_a_walker_has_the_delay_and_the_level_of_each_moment():
    scene = bsscli.room([tone(300, 3)], RATE, t60=0, mics=PAIR, at=[[2, 2.2, 1.2]], walks=[[1, 0.5, 2.2, 1.2, 1, 2]])
    time = np.arange(RATE // 2, 5 * RATE // 2) / RATE
    metres = np.array([[1], [1.1]]) + np.interp(time, [1, 2], [0, 1.5])
    heard = signal.hilbert(scene.mixture)[:, RATE // 2 : 5 * RATE // 2]
    ratio = heard / (np.exp(2j * np.pi * 300 * (time - metres / 343)) / metres)
    assert abs(ratio / ratio.mean() - 1).max() < 0.02


@pytest.mark.parametrize("metres", [0.03, 0.1, 0.5])
def test_reverberation_decorrelates_with_the_distance_moved_as_in_a_diffuse_field(metres):
    clicks = np.zeros(3 * RATE)
    clicks[[0, 2 * RATE]] = 0.1
    walk = {"at": [[1.5, 1.5, 1.5]], "walks": [[1, 1.5 + metres, 1.5, 1.5, 1, 1.5]]}
    x = np.vstack(
        [bsscli.room([clicks], RATE, t60=0.8, array="linear:3:0.5", seed=n, **walk).mixture for n in range(6)]
    )
    for edges in ((200, 500), (1000, 1400), (3000, 5000)):
        y = band(x, *edges)
        assert likeness(y[:, 1500:9000], y[:, 33500:41000]) == pytest.approx(diffuse(*edges, metres), abs=0.12)


@pytest.mark.parametrize("moving", ["sway", "handheld"])
def test_sway_and_a_hand_are_smooth_and_keep_within_their_reach(moving):
    scene = bsscli.room([tone(1000, 20)], RATE, t60=0, mics=PAIR[:1], at=[[2, 2, 1.2]], **{moving: 0.05})
    phase = np.unwrap(np.angle(signal.hilbert(scene.mixture[0]) * np.exp(-2j * np.pi * np.arange(20 * RATE) / 16)))
    metres = phase[RATE:-RATE] * 343 / (2 * np.pi * 1000)
    assert 0.03 < np.ptp(metres) <= 0.1
    assert abs(np.diff(metres[::160])).max() < 0.005  # under half a metre a second


def test_a_source_changes_its_seat_in_silence():
    move = {"at": [[2, 2.2, 1.2]], "reseats": [[1, 4, 2.2, 1.2, 1.5]]}
    scene = bsscli.room([WHITE], RATE, t60=0.15, mics=PAIR, **move)
    lags = [
        signal.correlate(*part).argmax() - (RATE - 1) for part in (scene.mixture[:, :RATE], scene.mixture[:, -RATE:])
    ]
    assert lags == [-5, 5]  # 10 cm, one way and then the other
    np.testing.assert_allclose([turn[1:] for turn in scene.turns], [(0, 1.5), (2.5, 4)], atol=0.02)


def test_turns_are_where_the_dry_sound_is():
    on = np.zeros((2, 4 * RATE))
    for k, start, end in ((0, 0.5, 1), (0, 1.2, 1.5), (0, 2.5, 3), (1, 1.4, 4)):
        on[k, int(start * RATE) : int(end * RATE)] = 1
    turns = bsscli.mix((on + 0.003) * WHITE * [[1], [0.01]] + 0.01, RATE).turns
    assert turns == [("source_1", 0.5, 1.5), ("source_2", 1.4, 4), ("source_1", 2.5, 3)]


@pytest.mark.parametrize("overlap", [0, 0.8])
def test_a_conversation_has_its_shares_gaps_and_interruptions(overlap):
    scene = bsscli.room([WHITE[::4]] * 3, 4000, t60=0, turns=True, shares=[4, 2, 1], overlap=overlap, duration=600)
    talking = scene.sources != 0
    np.testing.assert_allclose(talking.sum(axis=1) / talking.sum(), np.array([4, 2, 1]) / 7, atol=0.04)
    at_once = talking.sum(axis=0)
    assert np.mean(at_once == 0) > 0.03
    assert np.mean(at_once > 1) > 0.1 if overlap else at_once.max() == 1


def test_without_a_duration_each_clip_is_said_once_and_is_cut_in_its_pauses():
    scene = bsscli.room(TALKERS, RATE, t60=0, turns=True)
    said = np.square(scene.sources / scene.description["measured"]["gain"]).sum(axis=1)
    np.testing.assert_allclose(said, np.square(TALKERS).sum(axis=1), rtol=0.01)
    assert len(scene.turns) > 5


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(1, 8), st.floats(1, 12), st.integers(0, 1000))
def test_everybody_is_heard_in_a_conversation_of_any_length(count, duration, seed):
    sources = [TALKERS[k % 3][::4] for k in range(count)]
    scene = bsscli.room(sources, 4000, t60=0, mics=PAIR, turns=True, duration=duration, margin=0.1, seed=seed)
    assert len({turn.speaker for turn in scene.turns}) == count
    assert scene.mixture.shape[1] == round(duration * 4000) and not scene.sources[:, :400].any()


@pytest.mark.parametrize("noise", [{"steady": -3}, {"noise": [WHITE]}, {"noise": TALKERS}])
def test_noise_from_all_round_is_diffuse_and_as_loud_as_stated(noise):
    mics = [*PAIR, [3, 2.5, 1.2]]
    scene = bsscli.room([WHITE], RATE, t60=0.5, furnished=True, mics=mics, snr=7, **noise)
    np.testing.assert_allclose(scene.references[0] + scene.noise, scene.mixture, atol=1e-6)
    assert error_db(scene.mixture, scene.references[0]) == pytest.approx(-7, abs=0.05)
    for edges in ((200, 500), (1500, 1900), (3000, 6000)):
        y = band(scene.noise, *edges)
        for a, b in combinations(range(3), 2):
            metres = np.linalg.norm(np.subtract(mics[a], mics[b]))
            assert likeness(y[a], y[b]) == pytest.approx(diffuse(*edges, metres), abs=0.15)


def test_steady_noise_has_its_slope_and_is_there_from_the_start():
    noise = np.vstack([bsscli.room([WHITE], RATE, t60=0, snr=0, steady=-6, seed=seed).noise for seed in range(8)])
    hertz, power = signal.welch(noise, RATE)
    assert np.polyfit(np.log2(hertz[3:100]), 10 * np.log10(power[:, 3:100]).mean(axis=0), 1)[0] == pytest.approx(
        -6, abs=1
    )
    treble = band(noise, 1000, 4000)
    assert treble[:, 20:320].var() == pytest.approx(treble.var(), rel=0.3)


@pytest.mark.parametrize("more", [{}, {"handheld": 0.001}])
def test_noise_at_a_place_comes_from_there(more):
    scene = bsscli.room([WHITE], RATE, t60=0, mics=PAIR, snr=0, noise=[WHITE[::-1]], noise_at=[5, 2.2, 1.2], **more)
    assert signal.correlate(*scene.noise).argmax() - (4 * RATE - 1) == 5
    assert len(scene.references) == 1


def test_noise_from_all_round_takes_the_late_echo_of_given_responses():
    responses = bsscli.room([WHITE] * 2, RATE, mics=PAIR, t60=0.5, furnished=True).responses
    noise = bsscli.room([WHITE] * 2, RATE, responses=responses, snr=0, steady=0).noise
    assert likeness(*band(noise, 200, 500)) > 0.8 and abs(likeness(*band(noise, 3000, 6000))) < 0.15


def test_microphones_have_their_own_gain_tone_and_hiss():
    plain, scene = (bsscli.room([WHITE], RATE, t60=0, array="circular:16", mismatch=m, hiss=20) for m in (0, 2))
    ratio = np.fft.rfft(scene.responses[0], RATE) / np.fft.rfft(plain.responses[0], RATE)
    low, high = 20 * np.log10(abs(ratio[:, [300, 6000]].T))
    assert 1 < abs(low).max() < 2.2 and 0.3 < abs(high - low).max() < 2
    assert error_db(scene.mixture, scene.references[0]) == pytest.approx(-20, abs=0.05)
    assert abs(np.corrcoef(scene.noise) - np.eye(16)).max() < 0.03


def test_a_shadow_dulls_the_far_microphone():
    scene = bsscli.room([WHITE], RATE, t60=0, mics=PAIR, at=[[0.5, 2.2, 1.2]], shadow=10)
    near, far = abs(np.fft.rfft(scene.responses[0], RATE))[:, [200, 7000]]
    np.testing.assert_allclose(20 * np.log10(far / near), [-0.3, -10], atol=0.5)


def test_a_desk_adds_reverb_at_its_level_and_keeps_the_panning():
    responses = bsscli.mix([WHITE, WHITE], RATE, pan=[-1, 0], reverb=-12, t60=0.5).responses
    np.testing.assert_allclose(responses[..., 0], [[1, 0], [0.5**0.5] * 2], atol=1e-6)
    np.testing.assert_allclose(np.square(responses[..., 1:]).sum(axis=(1, 2)), 10**-1.2, rtol=1e-3)
    assert abs(likeness(*responses[1, :, 1:])) < 0.15


def test_excerpts_are_parts_of_the_clip_and_repeat_a_short_one():
    ramp = np.linspace(0.1, 0.2, RATE)
    first, other = (bsscli.mix([ramp, ramp[:1000]], RATE, excerpts=True, duration=0.25, seed=n).sources for n in (1, 2))
    np.testing.assert_allclose(first[0] - first[0, 0], ramp[:4000] - 0.1, atol=1e-6)
    np.testing.assert_allclose(first[1], np.tile(ramp[:1000], 4), atol=1e-6)
    assert first[0, 0] != other[0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shares": [1]}, "ask for turns too"),
        ({"turns": "no"}, "true or false"),
        ({"turns": True, "shares": [1, 2]}, "2 shares for 1 sources"),
        ({"margin": 2, "duration": 4}, "margin must be"),
        ({"steady": -3}, "give snr too"),
        ({"snr": 9, "noise_at": [1, 1, 1]}, "give noise or steady too"),
        ({"snr": 9, "noise": [WHITE], "steady": 0}, "exclude each other"),
        ({"snr": 9, "noise": [0 * WHITE]}, "noise clip 1: .* silent"),
        ({"snr": 9, "steady": 0, "noise_at": [9, 1, 1]}, "noise 1 at 9,1,1 is not inside"),
        ({"sway": 0.5, "at": [[0.3, 1, 1]]}, "source 1 would leave the room"),
        ({"handheld": 0.2, "mics": [[1, 1, 0.1]]}, "the array would leave the room"),
        ({"walks": [[1, 9, 1, 1]]}, "would leave the room"),
        ({"walks": [[2, 1, 1, 1]]}, "the source of a walk"),
        ({"walks": [[1, 1, 1]]}, "SOURCE,X,Y,Z"),
        ({"walks": 3}, "SOURCE,X,Y,Z"),
        ({"walks": [[1, 1, 1, 1, 2, 1]]}, "the end of source 1's walk"),
        ({"walks": [[1, 1, 1, 1, 2, 2.05]], "at": [[5, 4, 1]]}, "give it longer"),
        ({"walks": [[1, 1, 1, 1]], "reseats": [[1, 2, 2, 2]]}, "still on its way"),
        ({"reseats": [[1, 2, 2, 2, 99]]}, "the start of a change of seat"),
        ({"walks": [[1, 4, 2.2, 1.2]], "at": [[2, 2.2, 1.2]], "mics": PAIR}, "within 1 cm of microphone 1"),
        ({"responses": [WHITE[:99]], "sway": 0.1}, "exclude each other"),
        ({"responses": [WHITE[:99]], "snr": 9, "steady": 0}, "too little"),
    ],
)
def test_what_cannot_be_made_is_refused_with_its_cause(options, message):
    with pytest.raises(bsscli.BsscliError, match=message):
        bsscli.room([WHITE], RATE, **options)
