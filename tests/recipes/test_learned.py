from pathlib import Path

import numpy as np
import pytest
import soundfile

import bsscli
from bsscli.recipes import learned
from bsscli.weights import HOME, weights
from tests.shared import RATE, SPEECH

ITALIAN = soundfile.read(SPEECH / "italian.flac")[0]  # neither the talker nor the language was trained on


def sdr(true, found):
    return 10 * np.log10(np.square(true).sum() / np.square(true - found).sum())


def test_numpy_gives_what_the_training_code_stored():
    with np.load(Path(__file__).with_name("post-filter-check.npz")) as stored:
        found = learned.gains(weights("post-filter"), np.float32(stored["cues"]))
        assert stored["gains"].std() > 0.05 and np.abs(found - stored["gains"]).max() < 1e-4


def test_all_weights_fit_in_a_megabyte():
    assert 0 < sum(path.stat().st_size for path in HOME.glob("*.npz")) < 1e6


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
def test_a_voice_in_noise_gains(rate):
    import soxr

    scene = bsscli.room([soxr.resample(ITALIAN, RATE, rate)], rate, array="linear:2", steady=-3, snr=3, seed=1)
    off, on = (bsscli.separate(scene.mixture, rate, mic=0, learned=flag) for flag in (False, True))
    assert (off.report["learned"], on.report["learned"]) == (False, True)
    assert sdr(scene.references[0, 0], on.sources[0]) > sdr(scene.references[0, 0], off.sources[0]) + 0.5


def test_a_channel_sounds_the_same_however_it_is_asked_for():
    scene = bsscli.room([ITALIAN], RATE, array="circular:3", steady=-3, snr=5, seed=2)
    one, every = (bsscli.separate(scene.mixture, RATE, mic=mic) for mic in (1, "all"))
    assert one.report["learned"] and np.allclose(every.sources[:, 1], one.sources, atol=1e-6)


def test_it_leaves_music_and_published_methods_alone():
    tune, rate = soundfile.read(sorted((SPEECH.parent / "music").glob("*.flac"))[0])
    music, voice = (bsscli.room([clip], at, steady=-3, snr=8, seed=3) for clip, at in ((tune, rate), (ITALIAN, RATE)))
    assert not bsscli.separate(music.mixture, rate).report["learned"]
    assert not bsscli.separate(voice.mixture, RATE, "fastmnmf2", 1).report["learned"]


def test_it_adds_no_sound_where_there_was_none():
    x = np.float32(np.random.default_rng(0).standard_normal((2, 4 * RATE)) * (np.arange(4 * RATE) < 2 * RATE))
    images, ran = learned.post_filtered(0.5 * x[None, :1], x, np.array([0]), RATE, np.ones((1, 1), bool))
    assert ran and not images[..., 2 * RATE + learned.STFT.size :].any()
