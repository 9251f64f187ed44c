import numpy as np
import pytest
import soundfile

import bsscli
from tests.shared import RATE, SPEECH


def test_a_clean_lone_voice_is_left_as_it_was():
    scene = bsscli.room([soundfile.read(SPEECH / "russian.flac")[0]], RATE, t60=0.2, snr=55, margin=1, seed=1)
    result = bsscli.separate(scene.mixture, RATE, mic=0)
    assert result.sources[0] == pytest.approx(scene.mixture[0], abs=1e-4)
    assert any("left as it was" in warning for warning in result.report["warnings"])


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_close_microphone_keeps_its_instrument(seed):
    scene = bsscli.draw("band", SPEECH.parent / "music", seed, sources=3, distance=(0.05, 0.15), duration=6)
    result = bsscli.separate(scene.mixture, scene.rate, "room-bleed", per_mic=True)
    true = np.diagonal(scene.references).T
    before, after = (np.square(part - true).sum(axis=1) for part in (scene.mixture, result.sources))
    assert (after < 1.26 * before).all() and after.sum() < before.sum()  # none is 1 dB worse
