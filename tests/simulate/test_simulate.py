import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bsscli
from bsscli.dsp.signal import InMemory
from bsscli.simulate import responses
from tests.shared import RATE

S = 0.05 * np.random.default_rng(0).standard_normal((3, 6000))


def db(a, b):
    return 10 * np.log10(np.sum(np.square(a, dtype=float)) / np.sum(np.square(b, dtype=float)))


def tone(hertz, rate, seconds):
    return 0.1 * np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate)


def test_a_given_matrix_is_applied_as_it_stands():
    matrix = np.array([[1, 0.5, 0], [0.25, -1, 2]])
    scene = bsscli.mix(S, RATE, matrix=matrix)
    np.testing.assert_allclose(scene.mixture, matrix @ S, atol=1e-6)
    np.testing.assert_allclose(scene.references, matrix.T[:, :, None] * S[:, None], atol=1e-6)


def test_panning_keeps_power():
    matrix = bsscli.mix(S, RATE, pan=[-1, 0, 1]).description["mixing_matrix"]
    np.testing.assert_allclose(matrix, [[1, 0.5**0.5, 0], [0, 0.5**0.5, 1]], atol=1e-12)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(-20, 60), st.floats(1e-4, 1e4), st.integers(0, 1000), st.integers(1, 5))
def test_noise_is_as_stated_and_nothing_clips(snr, level, seed, channels):
    scene = bsscli.mix(S * level, RATE, channels=channels, snr=snr, seed=seed)
    clean = scene.references.sum(axis=0)
    assert db(clean, scene.mixture - clean) == pytest.approx(snr, abs=0.02)
    assert max(abs(scene.mixture).max(), abs(scene.references).max()) < 1


def test_the_seed_decides():
    first, again, other = (bsscli.mix(S, RATE, snr=20, seed=seed).mixture for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.allclose(first, other)


def test_nonlinearities_follow_their_formulas():
    matrix, peaks = np.array([[1, 0.5, -1], [0.3, 1, 1]]), abs(S).max(axis=1, keepdims=True)
    x = matrix @ S
    made = {kind: bsscli.mix(S, RATE, matrix=matrix, nonlinearity=kind).mixture for kind in ("exp", "tanh", "clip")}
    np.testing.assert_allclose(made["exp"], matrix @ (peaks * (np.exp(S / peaks) - 1)), atol=1e-6)
    np.testing.assert_allclose(made["tanh"] * 4 / abs(x).max(), np.tanh(4 * x / abs(x).max()), atol=1e-5)
    assert np.mean(abs(made["clip"]) == abs(made["clip"]).max()) == pytest.approx(0.1, abs=0.001)


def test_rates_lengths_and_channels_are_brought_into_line():
    slow = InMemory(tone(440, 8000, 0.5)[None], 8000)
    stereo, opposed = np.outer([1, 0.5], tone(300, RATE, 1)), np.outer([1, -0.9], tone(200, RATE, 1))
    sources = bsscli.mix([slow, stereo, opposed], RATE).sources
    np.testing.assert_allclose(sources[0, 400:7600], tone(440, RATE, 0.5)[400:7600], atol=1e-4)
    assert not sources[0, 8000:].any()
    np.testing.assert_allclose(sources[1:], [0.75 * stereo[0], opposed[0]], atol=1e-6)


def test_levels_and_duration():
    sources = bsscli.mix(S, RATE, levels=[-30, -40, -50], duration=0.25).sources
    assert sources.shape == (3, 4000)
    np.testing.assert_allclose(10 * np.log10(np.mean(sources**2, axis=1)), [-30, -40, -50], atol=0.01)


@pytest.mark.parametrize(
    ("size", "t60"),
    [
        ((6, 5, 3), 0.3),
        ((10, 3, 2.5), 0.6),
        ((30, 2, 2.5), 0.3),
        ((4, 7, 2.8), 0.1),
        ((4, 7, 2.8), 0.05),
        ((2, 2, 2), 4),
    ],
)
def test_the_decay_is_as_asked(size, t60):
    from pyroomacoustics.experimental import measure_rt60

    for heard in bsscli.room(S[:2], RATE, size=size, t60=t60).responses:
        assert np.mean([measure_rt60(h, RATE, decay_db=30) for h in heard]) == pytest.approx(t60, rel=0.1)


def test_responses_agree_with_pyroomacoustics():
    import pyroomacoustics as pra

    size, place, mic = [5, 4, 3], [1.2, 1.1, 1.7], [3.1, 2.6, 1.2]
    scene = bsscli.room(S[:1], RATE, size=size, t60=0.25, at=[place], mics=[mic])
    walls = scene.description["measured"]["absorption"][0]
    names = (("west", "east"), ("south", "north"), ("floor", "ceiling"))
    materials = {name: pra.Material(share) for pair, share in zip(names, walls, strict=True) for name in pair}
    box = pra.ShoeBox(size, fs=RATE, materials=materials, max_order=40)
    box.add_source(place).add_microphone(mic).compute_rir()
    ours, theirs = (np.fft.rfft(h, RATE)[1000:6000] for h in (scene.responses[0, 0], box.rir[0][0][40:]))
    assert abs(np.vdot(ours, theirs)) > 0.99 * np.linalg.norm(ours) * np.linalg.norm(theirs)


def test_the_sampled_tail_is_as_loud_and_as_diffuse_as_the_images_it_stands_for(monkeypatch):
    def tail():
        images = responses._images(np.array([4, 3.5, 3]), np.array([1.1, 0.9, 1.7]), 95, np.random.default_rng(0))
        mics = np.array([[2.3, 2.1, 1.2], [2.4, 2.1, 1.2]])
        return np.fft.rfft(
            responses._render(images, np.full(3, 0.02), mics, RATE, 4000)[:, 1600:] * np.hanning(2400), RATE
        )

    exact = tail()
    monkeypatch.setattr(responses, "_EXACT_IMAGES", 2000)
    sampled = tail()
    assert abs(db(abs(sampled[:, 1000:]), abs(exact[:, 1000:]))) < 1
    left, right = sampled
    for band in (slice(200, 600), slice(1500, 1900), slice(4000, 6000)):
        coherence = np.vdot(left[band], right[band]).real / np.linalg.norm(left[band]) / np.linalg.norm(right[band])
        assert coherence == pytest.approx(np.sinc(2 * np.r_[band] * 0.1 / 343).mean(), abs=0.15)


@pytest.mark.parametrize("rate", [8000, 44_100, 96_000])
def test_sound_arrives_when_and_as_loud_as_its_distance_says(rate):
    scene = bsscli.room([tone(500, rate, 0.2)], rate, t60=0, at=[[1, 1, 1]], mics=[[1.5, 1, 1], [4, 1, 1]])
    time = np.arange(rate // 20, rate // 7)
    for heard, metres in zip(scene.mixture, (0.5, 3), strict=True):
        np.testing.assert_allclose(
            heard[time], 0.1 / metres * np.sin(2 * np.pi * 500 * (time / rate - metres / 343)), atol=0.003
        )


def test_measured_responses_keep_their_delay_and_gain_at_another_rate():
    pulse = np.zeros((2, 3000))
    pulse[0, 600], pulse[1, 900] = 1, 0.5
    source = tone(500, RATE, 2)
    scene = bsscli.room([source], RATE, responses=[InMemory(pulse, 48_000)])
    np.testing.assert_allclose(scene.mixture[:, 1000:], [source[800:-200], 0.5 * source[700:-300]], atol=1e-4)


def test_arrays_and_the_preset():
    def mics(**options):
        return bsscli.room(S, RATE, t60=0, **options).description["mics"]

    assert mics(array="linear:3:0.2", centre=(2, 2, 1)) == [[1.8, 2, 1], [2, 2, 1], [2.2, 2, 1]]
    assert mics(array="circular:4:0.1", centre=(2, 2, 1)) == [[2.1, 2, 1], [2, 2.1, 1], [1.9, 2, 1], [2, 1.9, 1]]
    assert mics(preset="fu2015") == [[3, y, 1.6] for y in (1, 1.4, 1.8, 2.2, 2.6, 3)]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.tuples(*[st.floats(0.5, 100)] * 3), st.integers(0, 1000))
def test_seeded_positions_are_inside_any_room(size, seed):
    scene = bsscli.room(S, RATE, size=size, t60=0, seed=seed)
    points = np.array(scene.description["at"] + scene.description["mics"])
    assert np.all((points > 0) & (points < size)) and np.isfinite(scene.mixture).all()


@pytest.mark.parametrize(
    ("make", "sources", "options", "message"),
    [
        ("mix", S.T, {}, r"must be \(source, sample\)"),
        ("mix", [S.T], {}, r"\(channel, sample\)"),
        ("mix", [S[0], 0 * S[0]], {}, "source 2: .* silent"),
        ("mix", [S[0], np.nan * S[0]], {}, "source 2: .* not finite"),
        ("mix", S, {"matrix": [[1, 2], [3, 4]]}, "each of the 3 sources"),
        ("mix", S, {"matrix": [[1, 2, 3], [3, 4]]}, "each of the 3 sources"),
        ("mix", S, {"matrix": np.zeros((2, 3))}, "source 1 reaches no channel"),
        ("mix", S, {"pan": [0, 1, 2]}, "from -1 to 1"),
        ("mix", S, {"pan": [0, 1, 1], "channels": 2}, "exclude each other"),
        ("mix", S, {"snr": np.nan}, "snr must be"),
        ("mix", S, {"channels": 10**6}, "from 1 to 32"),
        ("mix", S, {"duration": 80_000}, "the limit is"),
        ("mix", S, {"nonlinearity": "than"}, "did you mean 'tanh'"),
        ("room", S, {"size": (6, 5, 1000)}, "from 0.5 to 100"),
        ("room", S, {"t60": 1000}, "from 0 to 10"),
        ("room", S, {"size": (100, 100, 100), "t60": 0.2}, "no absorption gives"),
        ("room", S, {"mics": [[1, 1, 1], [7, 1, 1]]}, "microphone 2 at 7,1,1 is not inside"),
        ("room", S, {"at": [[1, 1, 1]]}, "3 sources but 1"),
        ("room", S[:1], {"at": [[1, 1, 1]], "mics": [[1, 1, 1]]}, "within 1 cm"),
        ("room", S[:1], {"responses": [S], "t60": 1}, "exclude each other"),
        ("room", S[:2], {"responses": [S, S[:2]]}, "response 2: has 2 channels"),
    ],
)
def test_what_cannot_be_made_is_refused_with_its_cause(make, sources, options, message):
    with pytest.raises(bsscli.BsscliError, match=message):
        getattr(bsscli, make)(sources, RATE, **options)
