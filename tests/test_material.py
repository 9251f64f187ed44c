import numpy as np
import pytest
import soundfile

from bsscli.errors import InputError
from bsscli.simulate.clips import Clips
from training import material


@pytest.fixture
def corpus(tmp_path):
    (tmp_path / "corpus").mkdir()
    soundfile.write(tmp_path / "corpus/tone.wav", np.sin(2 * np.pi * 1000 * np.arange(44100) / 44100) / 2, 44100)
    return tmp_path / "corpus"


def test_a_talker_becomes_three_and_what_is_there_stays(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(material, "_VOICES", {})
    for name in ("unseen", "music", "noise"):
        (tmp_path / "work" / name).mkdir(parents=True)
    made = material.gather(corpus, tmp_path / "work")
    clips = [soundfile.read(path) for (path,) in Clips.of(made.speech).talkers]
    pitches = [np.abs(np.fft.rfft(x)).argmax() * rate / len(x) for x, rate in clips]
    assert pitches == pytest.approx([880, 1000, 1130], abs=1)
    assert {rate for _, rate in clips} == {16000} and not list(made.music.iterdir())


def test_a_missing_package_is_named_and_leaves_no_half_folder(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(material, "SHARE", tmp_path)
    with pytest.raises(InputError, match=r"apt-get install .*asterisk-core-sounds-en-g722"):
        material.gather(corpus, tmp_path / "work")
    assert not list((tmp_path / "work").iterdir())
