import io
import os
import struct
import subprocess
import sys
import threading

import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from bsscli.audio.read import is_audio, load, naming, open_audio
from bsscli.errors import InputError
from tests.recordings import chunk, encoded, room, stamped
from tests.shared import RATE, error_db

X = np.round(room()[:, :20_000] * 2**15) / 2**15  # exact in 16 bits and more
WAV = encoded(X)


@pytest.fixture
def read(tmp_path):
    def run(data):
        (tmp_path / "take.bin").write_bytes(data)
        with open_audio(tmp_path / "take.bin") as recording:
            return recording.read(0, recording.length), " ".join(recording.warnings)

    return run


def wave(samples, bits, slot, channels=2):
    form = struct.pack("<HHIIHH", 1, channels, RATE, RATE * slot * channels, slot * channels, bits)
    return chunk(b"RIFF", b"WAVE" + chunk(b"fmt ", form) + chunk(b"data", samples))


def sized(data, size, tag=b"data", layout="<I", skip=4):
    at = data.index(tag) + skip
    return data[:at] + struct.pack(layout, size) + data[at + struct.calcsize(layout) :]


FORMS = [
    (container, subtype, endian)
    for container in ("WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU", "FLAC", "NIST")
    for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "IMA_ADPCM", "ALAC_16")
    for endian in ("FILE", "BIG")
    if soundfile.check_format(container, subtype, endian)
]


@pytest.mark.parametrize(("container", "subtype", "endian"), FORMS)
def test_agrees_with_libsndfile_on_whole_files(tmp_path, container, subtype, endian):
    soundfile.write(path := tmp_path / "take", X.T, RATE, subtype, endian, container)
    truth = soundfile.read(path)[0].T
    with open_audio(path) as recording:
        assert (recording.rate, recording.warnings, recording.subtype) == (RATE, [], subtype)
        np.testing.assert_array_equal(recording.read(0, recording.length), truth)
        np.testing.assert_array_equal(recording.read(777, 9999), truth[:, 777:9999])
        assert recording.read(recording.length, recording.length).shape == (2, 0)
    assert is_audio(path)


@pytest.mark.parametrize(
    ("bits", "slot", "low"), [(24, 4, 0), (24, 4, 1), (20, 3, 0), (36, 5, 0), (53, 7, 0), (64, 8, 0)]
)
def test_samples_of_any_width_in_any_slot(read, bits, slot, low):
    truth = np.round(room()[:, :999] * 2.0 ** (bits - 1))
    words = truth.T.astype("<i8", order="C") << (0 if low else 8 * slot - bits)
    x, _ = read(wave(words.view(np.uint8).reshape(-1, 8)[:, :slot].tobytes(), bits, slot))
    np.testing.assert_array_equal(x, truth / 2.0 ** (bits - 1))


@pytest.mark.parametrize("loud", [1.5 * 2**23, 2**30])
def test_alignment_is_believed_unless_the_whole_file_contradicts_it(read, loud):
    """24 bits in 32, with noise in the lowest byte. For its first seconds it looks like ALSA's form."""
    words = np.random.default_rng(0).integers(-999, 999, (200_000, 2), dtype="<i4")
    words[-1] = loud
    np.testing.assert_array_equal(read(wave(words.tobytes(), 24, 4))[0], words.T / 2**31)


@pytest.mark.parametrize(("slot", "alignment"), [(4, 8), (3, 8)])
def test_samples_settle_a_header_whose_alignment_and_byte_rate_disagree(read, slot, alignment):
    words = (X.T * 2**31).astype("<i4", order="C").view(np.uint8).reshape(-1, 4)[:, 4 - slot :]
    data = wave(words.tobytes(), 24, 3)
    np.testing.assert_array_equal(read(data[:32] + struct.pack("<H", alignment) + data[34:])[0], X)


RF64, LIST = encoded(X, container="RF64"), chunk(b"LIST", b"INFOISFT\3\0\0\0me\0")
CLEAN = {
    "BW64": b"BW64" + RF64[4:],
    "chunks after the audio": WAV + LIST + chunk(b"abcd", b"odd"),
    "a cut chunk after the audio": WAV + LIST[:-5],
    "an ID3 tag at the end": WAV + b"TAG" + bytes(125),
    "padding to a sector": WAV + bytes(3000),
    "a missing pad byte": WAV[:36] + chunk(b"iXML", b"odd")[:-1] + WAV[36:],
    "the format last": WAV[:12] + WAV[36:] + WAV[12:36],
    "a wrong frame size": WAV[:32] + b"\4\0" + WAV[34:],
    "a wrong RIFF size": sized(WAV, 36, b"RIFF"),
}
UNFINISHED = {
    "zero": sized(WAV, 0),
    "unknown": sized(WAV, 0xFFFFFFFF),
    "sox": sized(WAV, 0x7FFFF000),
    "stale": sized(WAV, 6000),
    "zero, with tags": sized(WAV, 0) + LIST + LIST,
    "RF64": sized(RF64, 0, b"ds64", "<Q", 16),
    "W64": sized(encoded(X, container="W64"), 24, b"data", "<Q", 16),
    "AIFF": sized(encoded(X, container="AIFF"), 8, b"SSND", ">I"),
    "CAF": sized(encoded(X, container="CAF"), -1, b"data", ">q"),
    "FLAC": sized(encoded(X, container="FLAC"), 0, b"fLaC", ">I", 22),
}


@pytest.mark.parametrize("name", CLEAN | UNFINISHED)
def test_odd_headers_give_all_the_audio(read, name):
    x, warning = read((CLEAN | UNFINISHED)[name])
    np.testing.assert_array_equal(x, X)
    assert "never finalised" in warning if name in UNFINISHED else not warning


def test_unfinished_compressed_wav(read):
    data = encoded(X, "ULAW")
    np.testing.assert_array_equal(read(sized(data, 0))[0], read(data)[0])


def test_size_that_wrapped_round_at_4_gib(tmp_path):
    with (path := tmp_path / "long.wav").open("wb") as file:
        file.write(wave(b"\1\0" * 200, 16, 2))
        file.seek((1 << 32) - 4, os.SEEK_CUR)
        file.write(b"\0\x40" * 2)
    with open_audio(path) as recording:
        assert recording.length == 100 + (1 << 30)
        assert recording.read(recording.length - 1, recording.length).tolist() == [[0.5], [0.5]]


@pytest.mark.parametrize("container", ["WAV", "RF64", "W64", "AIFF", "CAF", "AU", "FLAC", "OGG", "MP3"])
def test_cut_short(read, container):
    data = encoded(room(), {"OGG": "VORBIS", "MP3": "MPEG_LAYER_III"}.get(container, "PCM_24"), container)
    (whole, silence), (x, warning) = read(data), read(data[: len(data) * 4 // 5 + 1])
    assert "cut short" in warning and not silence
    assert 0.7 < x.shape[1] / whole.shape[1] < 0.85
    np.testing.assert_array_equal(x, whole[:, : x.shape[1]])


def test_mp3_without_an_index_is_read_to_its_end(read):
    x = np.hstack([np.random.default_rng(0).uniform(-0.5, 0.5, (2, RATE)), np.zeros((2, 3 * RATE)), X])
    data = encoded(x, "MPEG_LAYER_III", "MP3", bitrate_mode="VARIABLE", compression_level=0.1)
    cover = b"ID3\3\0\0\0\x08\0\0" + bytes(8 << 14)
    y, warning = read(cover + data[data.index(b"\xff\xf3", data.index(b"LAME")) :])
    assert 0 <= y.shape[1] - x.shape[1] < 3000 and not warning


def test_vorbis_surround_comes_in_wav_order(read):
    left, centre, right, rear_left, rear_right, lfe = tones = (
        np.sin(np.outer(np.arange(1, 7), np.arange(RATE)) / 150) / 2
    )
    x, _ = read(encoded(tones, "VORBIS", "OGG"))
    assert error_db(x, np.stack([left, right, centre, lfe, rear_left, rear_right])) < -15


@pytest.mark.parametrize("data", [sized(WAV, 0xFFFFFFFF), UNFINISHED["RF64"], UNFINISHED["FLAC"]], ids=len)
def test_pipes(monkeypatch, tmp_path, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    os.mkfifo(fifo := tmp_path / "fifo")
    threading.Thread(target=fifo.write_bytes, args=[data], daemon=True).start()
    for path in "-", fifo:
        with open_audio(path) as recording:
            np.testing.assert_array_equal(recording.read(0, recording.length), X)
            assert not recording.warnings


@pytest.mark.parametrize("name", [*UNFINISHED, "whole"])
def test_streams_pasted_together_in_a_pipe(monkeypatch, name):
    data = UNFINISHED.get(name, WAV)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data + data + stamped(WAV, 5))))
    with open_audio("-") as recording:
        np.testing.assert_array_equal(recording.read(0, recording.length), np.tile(X, 3))
        assert not recording.warnings and recording.time_reference is None


SPEED = "<TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_HI>1</_><TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_LO>\r\n 0000000008 </_>"


@pytest.mark.parametrize(
    ("bext", "fields", "stamp"),
    [
        (None, SPEED, 2**32 + 8),
        (0, SPEED, 2**32 + 8),
        (77, SPEED, 77),
        (None, SPEED + f"<TIMESTAMP_SAMPLE_RATE>{2 * RATE}</_>", 2**31 + 4),
        (None, "<BWF_TIME_REFERENCE_LOW>9</_><BWF_TIME_REFERENCE_HIGH>0</_>", 9),
        (None, "<TIMESTAMP_SAMPLES_SINCE_MIDNIGHT_LO></_>", None),
    ],
)
def test_time_stamp_in_ixml(tmp_path, bext, fields, stamp):
    xml = chunk(b"iXML", f"<BWFXML><NOTE>{'a & b ' * 500}</NOTE><SPEED>{fields}</SPEED></BWFXML>\0\0".encode())
    (path := tmp_path / "take.wav").write_bytes((WAV if bext is None else stamped(WAV, bext)) + xml)
    with open_audio(path) as recording:
        assert (recording.time_reference, recording.length) == (stamp, X.shape[1])


def test_plain_wav_needs_no_codec_library(tmp_path):
    (tmp_path / "take.wav").write_bytes(WAV + LIST)
    code = (
        "import sys; from bsscli.audio import read, write; assert read.is_audio('take.wav');"
        "write.save('copy', *read.load('take.wav')); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True).stdout.split()
    assert b"numpy" in loaded and not {b"av", b"soundfile"} & set(loaded)


def test_name_that_is_not_utf8_and_time_reference(tmp_path):
    (path := tmp_path / os.fsdecode(b"caf\xe9.raw")).write_bytes(stamped(WAV, 2**33 + 1))
    with open_audio(path) as recording:
        assert (recording.time_reference, recording.bits, recording.is_float) == (2**33 + 1, 24, False)


@pytest.mark.parametrize(
    ("data", "cause", "audio"),
    [
        (b"", "empty", False),
        (b"<html>404</html>\n" * 40, "not audio", False),
        ("some notes\n".encode("utf-16") * 99, "not audio", False),
        (b"\0\0\0\x18ftypheic" + bytes(99), "not audio", False),
        (WAV[:44], "no audio", True),
        (WAV[:30], "damaged", True),
        (encoded(X, rate=500), "500 Hz is outside", True),
        (b"\0\0\0\x20ftypM4A " + bytes(99), "index of this MP4", True),
        (b"\x1a\x45\xdf\xa3" + bytes(99), "header is damaged", True),
        (b"RIFF\0\0\0\0AVI LIST", "header is damaged", True),
    ],
    ids=range(10),
)
def test_refusals_name_file_and_cause(tmp_path, data, cause, audio):
    (path := tmp_path / "take.wav").write_bytes(data)
    with pytest.raises(InputError, match=f"^{path}: .*{cause}"), naming("outer"):
        load(path)
    assert is_audio(path) == audio


def test_missing_file_and_folder(tmp_path):
    for path, cause in (tmp_path / "none.wav", "no such file"), (tmp_path, "folder"):
        with pytest.raises(InputError, match=cause):
            load(path)


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "FLAC"])
@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(edits=st.dictionaries(st.integers(0, 119), st.integers(0, 255), max_size=5), cut=st.none() | st.integers(0, 300))
def test_any_damaged_header_gives_audio_or_a_refusal(tmp_path_factory, container, edits, cut):
    data = bytearray(encoded(X[:, :2000], container=container))
    for at, value in edits.items():
        data[at] = value
    (path := tmp_path_factory.getbasetemp() / "damaged").write_bytes(data[:cut])
    try:
        x, rate = load(path)
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert rate > 0 and 0 < x.size <= 10 * len(data)
