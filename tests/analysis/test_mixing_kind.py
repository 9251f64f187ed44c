import numpy as np
import pytest
import soundfile

import bsscli
from bsscli.bss.mixing_kind import delay_evidence
from tests.shared import RATE, SPEECH


@pytest.mark.parametrize("seed", range(3))
def test_a_loud_jingle_hides_no_room(seed):
    talk = bsscli.draw("podcast", SPEECH, seed, sources=2, duration=16).mixture
    tune = np.resize(soundfile.read(sorted((SPEECH.parent / "music").glob("*.flac"))[seed])[0], 8 * RATE)
    jingle = np.tile(10 * talk.std() * tune / tune.std(), (2, 1))
    assert not delay_evidence(np.hstack([jingle, talk]), RATE).instantaneous


@pytest.mark.parametrize("seed", range(6))
def test_a_long_panned_mix_has_no_room_in_either_half(seed):
    scene = bsscli.draw("panned", SPEECH, seed, duration=16, reverb=None)
    assert delay_evidence(scene.mixture, RATE).instantaneous
