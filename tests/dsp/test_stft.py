import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bsscli import UsageError
from bsscli.dsp.stft import Stft, window_size


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(16, 700), st.floats(2, 15), st.integers(1, 3000), st.booleans())
def test_the_inverse_undoes_any_transform(size, overlap, length, padded):
    stft = Stft(size, min(int(size / overlap) + 1, size // 2))
    x = np.random.default_rng(length).standard_normal((2, length))
    np.testing.assert_allclose(stft.inverse(stft.forward(x, padded=padded), length), x, atol=2e-5)


def test_a_tone_lands_in_its_bin_and_noise_keeps_its_variance():
    stft = Stft(512, 128)
    assert np.abs(stft.forward(np.cos(2 * np.pi * 40 / 512 * np.arange(4000))))[10].argmax() == 40
    noise = 3 * np.random.default_rng(0).standard_normal(100_000)
    assert np.mean(np.abs(stft.forward(noise)) ** 2) == pytest.approx(9, rel=0.03)


def test_windows_last_about_as_long_at_any_rate():
    assert [window_size(0.128, rate) for rate in (8000, 16000, 44100, 48000)] == [1024, 2048, 6144, 6144]


@pytest.mark.parametrize("hop", [3, 300])
def test_a_hop_that_does_not_suit_the_window_is_refused(hop):
    with pytest.raises(UsageError, match="from 32 to 256"):
        Stft(512, hop)


def test_padding_does_not_shift_the_frequencies():
    np.testing.assert_allclose(Stft(64, 16).hertz(8000)[:33], np.fft.rfftfreq(64, 1 / 8000))
