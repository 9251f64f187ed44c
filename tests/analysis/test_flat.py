import io

import numpy as np
import pytest
import soundfile

import bsscli
from bsscli.analysis.count_flat import count
from bsscli.bss.mixing_kind import delay_evidence
from tests.flat_scenes import matrix, mixture, recorded, talkers
from tests.recordings import heard, responses
from tests.shared import RATE

SHAPES = [(2, 1, 20), (2, 1, 300), (2, 2, 300), (2, 3, 50), (2, 4, 50), (3, 3, 30), (3, 5, 40), (6, 5, 10), (8, 2, 5)]


@pytest.mark.parametrize(("channels", "sources", "snr"), SHAPES)
def test_gains_are_instantaneous_and_their_sources_are_counted(channels, sources, snr):
    x = mixture(channels, sources, snr)
    for version in (x, x * np.geomspace(1, 0.003, channels, dtype=np.float32)[:, None]):
        assert delay_evidence(version, RATE).instantaneous
        assert count(version, RATE) == sources


@pytest.mark.parametrize("period", [32_000, 32_768, 47_000])
def test_a_loop_is_no_delay(period):
    assert delay_evidence(np.tile(mixture(2, 3)[:, :period], 20), RATE).instantaneous


def test_a_loop_is_no_delay_in_the_excerpt_of_a_long_recording():
    x = np.tile(mixture(2, 2), 30)
    assert bsscli.separate(x, RATE, "volmin-ao", 2).report["domain"] != "convolutive"


def test_clipping_is_no_delay():
    assert delay_evidence(np.clip(mixture(3, 4), -1.5, 1.5), RATE).instantaneous


@pytest.mark.parametrize("delays", [[[0, 0.3]], [[0, 2], [0, -2]], [[0, 50], [60, 0]]])
@pytest.mark.parametrize("gain", [1, 0.003])
def test_a_room_is_not_instantaneous(delays, gain):
    x = recorded(heard(talkers(len(delays)), responses(0, delays)), 20) * np.float32([[1], [gain]])
    evidence = delay_evidence(x, RATE)
    assert not evidence.instantaneous
    assert "delays" in evidence.why


def test_a_fraction_of_a_sample_is_a_delay():
    spectra = np.fft.rfft(talkers(2))
    turn = np.exp(0.4j * np.pi * np.fft.rfftfreq(3 * RATE))
    x = np.fft.irfft([spectra[0] + spectra[1], spectra[0] * turn + spectra[1] / turn])
    assert not delay_evidence(recorded(x), RATE).instantaneous


@pytest.mark.parametrize("sources", [1, 3])
def test_lossy_coding_makes_up_no_source(sources):
    file = io.BytesIO()
    soundfile.write(file, mixture(2, sources).T / 20, RATE, format="OGG")
    file.seek(0)
    x = recorded(soundfile.read(file)[0].T, 300)
    assert delay_evidence(x, RATE).instantaneous
    assert count(x, RATE) == sources


def test_a_quiet_talker_is_counted():
    assert count(recorded(matrix(2, 3) * [1, 0.2, 1] @ talkers(3)), RATE) == 3


def test_a_source_that_is_never_alone_is_counted():
    hum = np.sin(2 * np.pi * 100 / RATE * np.arange(3 * RATE))
    assert count(recorded(matrix(3, 3) @ np.vstack([talkers(2), hum])), RATE) == 3
