import os
import signal
import socket
import time

import numpy as np
import pytest
import soundfile

from bsscli.audio.read import is_audio, open_audio
from bsscli.audio.spans import Span
from bsscli.errors import InputError
from tests.audio.media import FORMATS, HIGH, Stream, heard, muxed, saved, take
from tests.recordings import encoded
from tests.shared import RATE, error_db

X = take()
# These do not say how many samples their encoder put first. WMA's decoder drops a frame.
DELAYS = {"mp3-piped": 1105, "mp2": 481, "mpg": 481, "adts": 1024, "ts": 1024, "flv": 1024, "ac3": 256, "wma": -2048}
PADDED = *DELAYS, "adpcm", "mp4-fragments"


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_keeps_length_and_timing(tmp_path, name):
    y, rate, warning = heard(tmp_path, saved(name))
    assert rate == HIGH and abs(y.shape[1] - X.shape[1]) <= 2048 * (name in PADDED)
    assert error_db(np.roll(y, -DELAYS.get(name, 0), axis=1)[:, 3000:188_000], X[:, 3000:188_000]) < -10
    assert bool(warning) == (name == "wav-piped") and is_audio(tmp_path / "take.bin")


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("m4a", ("MP4", "AAC", None)),
        ("m4a-alac", ("MP4", "ALAC_16", 16)),
        ("mov", ("MP4", "PCM_24", 24)),
        ("mp3", ("MP3", "MPEG_LAYER_III", None)),
        ("vorbis", ("OGG", "VORBIS", None)),
        ("wavpack", ("WAVPACK", "PCM_16", 16)),
    ],
)
def test_encodings(tmp_path, name, facts):
    (path := tmp_path / "take").write_bytes(saved(name))
    with open_audio(path) as recording:
        assert (recording.format, recording.subtype, recording.bits) == facts
        assert not facts[2] or (recording.read(777, 9999) == X[:, 777:9999]).all()


def test_opus_comes_at_the_rate_of_its_recording(tmp_path):
    y, rate, _ = heard(tmp_path, encoded(take(RATE), "OPUS", "OGG"))
    assert (rate, y.shape) == (RATE, take(RATE).shape) and error_db(y, take(RATE)) < -6


def tones(count):
    return np.sin(np.outer(np.arange(2, count + 2), np.arange(HIGH)) / 500) / 2


@pytest.mark.parametrize(
    ("container", "stream"),
    [
        *(("ogg", Stream(tones(n), "libopus", options={"mapping_family": "255"})) for n in (3, 6, 12)),
        ("ogg", Stream(tones(6), "libopus", layout="5.1")),
        ("ipod", Stream(tones(4), "aac", layout="4.0")),
        ("ipod", Stream(tones(6), "alac", layout="5.1")),
        ("matroska", Stream(tones(10), "pcm_f32le")),
    ],
    ids=range(7),
)
def test_channels_keep_their_order(tmp_path, container, stream):
    y = heard(tmp_path, muxed(container, stream))[0]
    assert (abs(y @ stream.x.T).argmax(axis=1) == np.arange(len(stream.x))).all()


@pytest.mark.parametrize("container", ["mov", "matroska", "mxf"])
def test_a_cameras_mono_streams_are_its_channels(tmp_path, container):
    x = take(channels=4)
    y, _, warning = heard(tmp_path, muxed(container, *(Stream(row[None], "pcm_s24le") for row in x), video=4))
    np.testing.assert_array_equal(y, x)
    assert not warning


@pytest.mark.parametrize("container", ["mov", "matroska"])
def test_streams_that_start_late_or_end_early_keep_their_place_by_the_picture(tmp_path, container):
    late, early = Stream(X[:, HIGH:], "pcm_s16le", start=1), Stream(X[:1, HIGH // 2 : -HIGH], "pcm_s24le", start=0.5)
    y, _, warning = heard(tmp_path, muxed(container, late, early, video=4))
    expected = X[[0, 1, 0]]
    expected[:2, :HIGH] = expected[2, : HIGH // 2] = expected[2, -HIGH:] = 0
    np.testing.assert_array_equal(y, expected)
    assert not warning


def test_streams_at_two_rates(tmp_path):
    y, rate, _ = heard(tmp_path, muxed("matroska", Stream(take(RATE)[:1], "flac", RATE), Stream(X[1:], "flac")))
    assert rate == HIGH and error_db(y, X) < -40


@pytest.mark.parametrize(
    ("streams", "used"),
    [
        ([Stream(X, "aac"), Stream(tones(4), "aac", layout="4.0")], 1),
        ([Stream(X, "aac"), Stream(tones(2), "ac3")], 1),
        ([Stream(X, "aac", language="eng"), Stream(tones(2), "aac", language="fra")], 1),
        ([Stream(tones(1), "aac"), Stream(X, "pcm_s16le")], 2),
    ],
    ids=["spatial", "codec", "language", "mono proxy"],
)
def test_other_versions_of_the_sound_are_passed_over(tmp_path, streams, used):
    y, _, warning = heard(tmp_path, muxed("mov", *streams))
    assert error_db(y, X) < -10 and warning == f"using audio stream {used}, and passing over audio stream {3 - used}"


def test_stream_that_no_decoder_knows(tmp_path):
    data = muxed("mov", Stream(tones(4), "alac", layout="4.0"), Stream(X, "aac"), video=4).replace(b"alac", b"apac")
    y, _, warning = heard(tmp_path, data)
    assert error_db(y, X) < -10 and "passing over audio stream 1" in warning
    with pytest.raises(InputError, match="codec is unknown"):
        heard(tmp_path, saved("m4a-alac").replace(b"alac", b"zzzz"))


def test_video_without_sound(tmp_path):
    with pytest.raises(InputError, match="no sound in this file, only video"):
        heard(tmp_path, muxed("mp4", video=1))


@pytest.mark.parametrize(("container", "codec"), [("mp4", "aac"), ("mp3", "libmp3lame"), ("flac", "flac")])
def test_cover_art(tmp_path, container, codec):
    y, _, warning = heard(tmp_path, muxed(container, Stream(X, codec), cover=True))
    assert y.shape == X.shape and error_db(y, X) < -10 and not warning


APE = b"APETAGEX\xd0\7\0\0" + (32 + 5000).to_bytes(4, "little") + bytes(7)
TAGS = [b"TAG" + b"\xe9" * 125, APE + b"\xa0" + bytes(8) + b"\xff" * 5000 + APE + b"\x80" + bytes(8)]


@pytest.mark.parametrize("name", ["mp3", "mp3-piped", "adts", "flac", "wavpack", "vorbis", "m4a"])
@pytest.mark.parametrize("tag", TAGS, ids=["ID3", "APE"])
def test_tags_at_the_end_and_between_files(tmp_path, name, tag):
    x = heard(tmp_path, saved(name))[0]
    y, _, warning = heard(tmp_path, 2 * (saved(name) + tag))
    assert y.shape[1] == 2 * x.shape[1] and not warning


def test_tags_that_are_not_utf8(tmp_path):
    for name in "m4a", "webm", "flv", "avi":
        assert heard(tmp_path, saved(name).replace(b"Lavf", b"\xe9\xff\xfe\xe9"))[0].size


def test_edit_list_that_trims_the_start(tmp_path):
    y, _, warning = heard(tmp_path, muxed("ipod", Stream(X, "aac", start=-1)))
    assert y.shape[1] == 3 * HIGH and error_db(y, X[:, HIGH:]) < -10 and not warning


@pytest.mark.parametrize(("subtype", "container"), [("VORBIS", "OGG"), ("MPEG_LAYER_III", "MP3"), ("PCM_16", "FLAC")])
def test_links_that_differ_in_rate_and_channels(tmp_path, subtype, container):
    data = encoded(take(RATE)[:1], subtype, container) + encoded(X, subtype, container, HIGH)
    y, rate, warning = heard(tmp_path, data)
    assert rate == HIGH and error_db(y, np.hstack([X[[0, 0]], X])) < -8
    assert warning == "the channels or the rate change (1 at 16000 Hz, 2 at 48000 Hz); read as 2 at 48000 Hz"


def test_channels_that_change_within_a_broadcast(tmp_path):
    data = muxed("mpegts", Stream(X, "ac3")) + muxed("mpegts", Stream(tones(6), "ac3", start=4.032, layout="5.1"))
    y, _, warning = heard(tmp_path, data)
    assert len(y) == 6 and not y[2:, : 4 * HIGH].any() and y[2:, -HIGH // 2 :].any(axis=1).all()
    assert error_db(y[:2, 256 : 4 * HIGH + 256], X) < -10 and "2 at 48000 Hz, 6 at 48000 Hz" in warning


def call(stamp, container="webm"):
    return muxed(container, Stream(X, "libopus", stamp=stamp), piped=container == "webm")


@pytest.mark.parametrize("container", ["webm", "mp4"])
def test_stamps_that_jitter_and_drift_are_no_holes(tmp_path, container):
    rng = np.random.default_rng(0)
    y, _, warning = heard(tmp_path, call(lambda t: t + (t > 0) * (0.003 * t + rng.uniform(0, 0.019)), container))
    assert abs(y.shape[1] - X.shape[1]) < 960 and error_db(y[:, :190_000], X[:, :190_000]) < -10 and not warning


@pytest.mark.parametrize(("first", "last"), [(1, 1.02), (1, 3)])
def test_packets_that_a_call_lost_or_did_not_send(tmp_path, first, last):
    y, _, warning = heard(tmp_path, call(lambda t: None if first < t + 0.01 < last else t))
    assert y.shape == X.shape and error_db(y[:, -HIGH // 2 :], X[:, -HIGH // 2 :]) < -10
    assert warning == f"audio is damaged or missing from {first - 0.01:.2f} to {last - 0.01:.2f} s; silence fills it"


def test_absurd_stamps_make_no_silence(tmp_path):
    y, _, warning = heard(tmp_path, call(lambda t: t + 36_000 * (t > 2)))
    assert y.shape == X.shape and warning == "a time stamp leaps by 36000 s at 2.01 s; the gap was closed"
    y, _, warning = heard(tmp_path, call(lambda t: t + 1.7e9))  # a clock that counts from 1970
    assert y.shape == X.shape and not warning
    y, _, warning = heard(tmp_path, muxed("matroska", Stream(X, "flac"), Stream(X, "flac", start=90_000)))
    assert y.shape == (4, X.shape[1]) and "leaps by 90000 s" in warning


def test_hole_longer_than_any_ogg_page(tmp_path):
    data = saved("ogg-flac")
    y, _, warning = heard(tmp_path, data[:50_000] + bytes(140_000) + data[190_000:])
    assert "silence" in warning and y.shape == X.shape and ((y == X) | (y == 0)).all() and y[:, -9999:].any()


@pytest.mark.parametrize("name", ["mp3", "mp3-vbr", "flac", "opus", "webm"])
def test_bytes_that_were_removed_leave_a_hole_too(tmp_path, name):
    data = saved(name)
    y, _, warning = heard(tmp_path, data[: len(data) // 3] + data[len(data) // 2 :])
    assert "silence" in warning and y.shape == X.shape and error_db(y[:, -HIGH:], X[:, -HIGH:]) < -10


def test_mp3_recorded_from_a_broadcast(tmp_path):
    y, _, warning = heard(tmp_path, saved("mp3-piped")[10_000:])
    assert y.shape[1] == (len(saved("mp3-piped")) - 10_000) // 384 * 1152 and "start may be missing" in warning


def test_link_that_cannot_be_read_is_named(tmp_path):
    y, _, warning = heard(tmp_path, saved("m4a") + saved("m4a")[:9999] + saved("m4a"))
    assert y.shape[1] == 2 * X.shape[1] and "the part at 4.00 s: left out: the index" in warning


def test_many_faults_give_one_short_warning(tmp_path):
    y, _, warning = heard(tmp_path, 200 * saved("wav")[: 44 + 4 * 480])
    assert y.shape[1] == 200 * 480 and "0.03 s, 0.04 s and 195 more: the file is cut short" in warning


def test_intact_flac_is_read_in_place(tmp_path, monkeypatch):
    monkeypatch.setattr("bsscli.audio.spans.Scratch.spool", None)
    for seconds in 0.01, 1, 20:
        x = np.random.default_rng(0).integers(-999, 999, (2, round(seconds * RATE))) / 2**15
        np.testing.assert_array_equal(heard(tmp_path, encoded(x, container="FLAC"))[0], x)


def test_no_file_opens_another_or_a_url(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write("other.wav", X.T, HIGH)
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for target in "other.wav", f"http://127.0.0.1:{server.getsockname()[1]}/other.wav":
            for text in (
                f"ffconcat version 1.0\nfile '{target}'\n",
                f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{target}\n#EXT-X-ENDLIST\n",
            ):
                for name in "list.m3u8", "list.mp4":
                    (tmp_path / name).write_text(text)
                    with pytest.raises(InputError, match="not audio"):
                        open_audio(name)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_interrupt_while_ffmpeg_reads_is_not_lost(tmp_path, monkeypatch):
    read = Span.read

    def interrupted(span, count):
        if span.tell() and not sent:
            sent.append(os.kill(os.getpid(), signal.SIGINT))
            time.sleep(0.01)
        return read(span, count)

    sent, before = [], signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(Span, "read", interrupted)
    try:
        with pytest.raises(KeyboardInterrupt):
            heard(tmp_path, saved("webm"))
    finally:
        signal.signal(signal.SIGINT, before)
