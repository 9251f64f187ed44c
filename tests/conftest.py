from pathlib import Path

import numpy as np
import pytest
import soundfile
from click.testing import CliRunner

from bsscli.cli import main
from tests.shared import SPEECH


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder, and checks the exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, input=None):
        result = CliRunner().invoke(main, list(map(str, arguments)), input, catch_exceptions=False, prog_name="bsscli")
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def two_talkers():
    """Three seconds of two talkers at 16 kHz, as (source, sample)."""
    return np.stack([soundfile.read(SPEECH / f"{name}.flac", 48000, 16000)[0] for name in ("english", "french")])


@pytest.fixture
def take(two_talkers, tmp_path):
    """Writes a file in which talker K is loudest at channel K, and returns its images (source, channel, sample)."""

    def write(name="take.wav", matrix=((0.8, 0.25), (0.2, 0.7)), subtype="PCM_24"):
        images = np.transpose(matrix)[:, :, None] * two_talkers[:, None]
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        with (tmp_path / name).open("wb") as file:
            soundfile.write(file, images.sum(axis=0).T, 16000, subtype, format="WAV")
        return images

    return write


@pytest.fixture
def tree():
    """Reads all that a folder holds, hidden files and empty folders too."""
    return lambda top: {
        path.relative_to(top).as_posix(): path.read_bytes() if path.is_file() else None for path in Path(top).rglob("*")
    }
