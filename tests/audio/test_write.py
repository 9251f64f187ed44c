import resource
import struct
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile

from bsscli.audio import write
from bsscli.audio.read import open_audio
from bsscli.errors import InputError, OutputError
from tests.recordings import room
from tests.shared import RATE


def written(path, x, **options):
    with write.Writer(path, RATE, *x.shape, **options) as writer:
        for block in np.array_split(x, 3, axis=1):
            writer.write(block)
    return writer, soundfile.read(writer.path, always_2d=True)[0].T


@pytest.mark.parametrize("channels", [1, 2, 3])
@pytest.mark.parametrize("flac", [False, True])
@pytest.mark.parametrize(("bits", "depth"), [(8, 16), (16, 16), (20, 24), (None, 24), (32, 32)])
def test_rounds_to_the_nearest_step(tmp_path, channels, flac, bits, depth):
    x, full = room(3)[:channels, :5001].astype(np.float32), 2.0 ** (depth - 1)
    x[0, :2] = -1, 1 - 2.0**-15
    writer, y = written(tmp_path / "out", x, bits=bits, flac=flac)
    np.testing.assert_array_equal(y, np.round(x.astype(float) * full) / full)
    assert soundfile.info(writer.path).subtype == writer.subtype == f"PCM_{depth}"
    assert (writer.path.suffix, bool(writer.warnings)) == (
        ".flac" if flac and depth < 32 else ".wav",
        flac and depth == 32,
    )


@pytest.mark.parametrize("flac", [False, True])
@pytest.mark.parametrize("at", [0, -1])
@pytest.mark.parametrize(("peak", "subtype"), [(1, "FLOAT"), (-1.5, "FLOAT"), (1e300, "DOUBLE")])
def test_overflow_turns_the_file_to_float(tmp_path, flac, at, peak, subtype):
    x = room().copy()
    x[1, at] = peak
    writer, y = written(tmp_path / "out", x, bits=16, flac=flac)
    np.testing.assert_allclose(y, x, atol=2.0**-16, rtol=0)
    assert writer.subtype == subtype and "overflow" in writer.warnings[0]
    assert list(tmp_path.iterdir()) == [writer.path] == [tmp_path / "out.wav"]


def test_nine_channels_are_too_many_for_flac(tmp_path):
    writer, y = written(tmp_path / "out", np.zeros((9, 99)), bits=16, flac=True)
    assert y.shape == (9, 99) and "8 channels" in writer.warnings[0]


def test_float_file_holds_nothing_that_changes_between_runs(tmp_path):
    x = room().astype(np.float32)
    data = write.save(tmp_path / "out.wav", x, RATE).read_bytes()
    assert b"PEAK" not in data[:200] and data[58:] == x.T.tobytes()
    assert struct.unpack_from("<I", data, 4) == (len(data) - 8,)


@pytest.mark.parametrize(("limit", "container"), [(write.RIFF_LIMIT, "WAV"), (10_000, "RF64")])
def test_time_reference_and_rf64(tmp_path, monkeypatch, limit, container):
    monkeypatch.setattr(write, "RIFF_LIMIT", limit)
    writer, y = written(tmp_path / "out", room(), bits=64, is_float=True, time_reference=2**32 + 5)
    np.testing.assert_array_equal(y, room())
    assert soundfile.info(writer.path).format == container
    data = writer.path.read_bytes()
    assert struct.unpack_from("<II", data, data.index(b"bext") + 8 + 256 + 32 + 32 + 10 + 8) == (5, 1)


@contextmanager
def disk_of(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("flac", [False, True])
@pytest.mark.parametrize("missing", [1, 100_000])
def test_full_disk_is_an_error_and_leaves_nothing(tmp_path, flac, missing):
    path = written(tmp_path / "out", room(), bits=24, flac=flac)[0].path
    with pytest.raises(OutputError, match="cannot write"), disk_of(path.stat().st_size - missing):
        written(tmp_path / "out", room(), bits=24, flac=flac)
    assert not list(tmp_path.iterdir())


def test_unfinished_file_is_not_audio(tmp_path):
    with write.Writer(tmp_path / "out", RATE, *room().shape) as writer:
        writer.write(room())
        with pytest.raises(InputError):
            open_audio(writer.path)
