import io
import os
import resource
import struct
from contextlib import contextmanager

import av
import numpy as np
import pytest
import soundfile

from bsscli.audio import write
from bsscli.audio.read import open_audio
from bsscli.errors import InputError, OutputError
from tests.audio.media import take
from tests.recordings import room
from tests.shared import RATE, error_db


def written(path, x, rate=RATE, **options):
    with write.Writer(path, rate, *x.shape, **options) as writer:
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


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("rate", [8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000])
def test_mp3_keeps_length_and_timing(tmp_path, rate, channels):
    x = take(rate)[:channels, rate : 2 * rate + channels]
    writer, y = written(tmp_path / "out", x, rate, mp3=True, time_reference=5)
    assert (writer.path.name, writer.subtype, soundfile.info(writer.path).samplerate) == (
        "out.mp3",
        "MPEG_LAYER_III",
        rate,
    )
    assert writer.warnings == ["MP3 does not carry the BWF time reference; WAV does"]
    with av.open(writer.path) as file:
        z = np.hstack([frame.to_ndarray() for frame in file.decode()])
    assert y.shape == z.shape == x.shape and max(error_db(y, x), error_db(z, x)) < -10


@pytest.mark.parametrize("length", [1, 47, 512, 576, 1105, 1152])
def test_mp3_of_few_samples(tmp_path, length):
    assert written(tmp_path / "out", room()[:, :length], mp3=True)[1].shape == (2, length)


@pytest.mark.parametrize(
    ("x", "rate", "cause"),
    [(room(3), RATE, "more than 2 channels"), (room(), 96_000, "96000 Hz"), (room() * 9, RATE, "overflow")],
    ids=range(3),
)
def test_what_mp3_cannot_hold_becomes_wav(tmp_path, x, rate, cause):
    writer, y = written(tmp_path / "out", x, rate, mp3=True)
    assert cause in writer.warnings[0] and error_db(y, x) < -60 and list(tmp_path.iterdir()) == [tmp_path / "out.wav"]


class Pipe(io.RawIOBase):
    data = b""

    def write(self, data):
        self.data += data
        return len(data)


@pytest.mark.parametrize("last", [0, 2])
def test_stream_gets_the_bytes_of_the_file(tmp_path, last):
    x, pipe = np.hstack([room(), [[last], [0]]]), Pipe()
    with write.Writer(pipe, RATE, *x.shape, bits=16) as writer:
        for block in np.array_split(x, 3, axis=1):
            writer.write(block)
    assert pipe.data == written(tmp_path / "out", x, bits=16)[0].path.read_bytes()
    assert writer.subtype == ("FLOAT" if last else "PCM_16") and not writer.path.parent.exists()


def test_stream_gets_nothing_after_an_error_and_may_be_closed_by_its_reader():
    with pytest.raises(KeyError), write.Writer(pipe := Pipe(), RATE, *room().shape) as writer:
        writer.write(room())
        raise KeyError
    assert not pipe.data and not writer.path.parent.exists()
    outlet, inlet = os.pipe()
    os.close(outlet)
    with os.fdopen(inlet, "wb", 0) as pipe, pytest.raises(OutputError, match="Broken pipe"):
        write.Writer(pipe, RATE, 1, 0).close()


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


@pytest.mark.parametrize("kind", [{}, {"flac": True}, {"mp3": True}])
@pytest.mark.parametrize("missing", [1, 20_000])
def test_full_disk_is_an_error_and_leaves_nothing(tmp_path, kind, missing):
    path = written(tmp_path / "out", room(), bits=24, **kind)[0].path
    with pytest.raises(OutputError, match="cannot write"), disk_of(path.stat().st_size - missing):
        written(tmp_path / "out", room(), bits=24, **kind)
    assert not list(tmp_path.iterdir())


def test_unfinished_file_is_not_audio(tmp_path):
    with write.Writer(tmp_path / "out", RATE, *room().shape) as writer:
        writer.write(room())
        with pytest.raises(InputError):
            open_audio(writer.path)
