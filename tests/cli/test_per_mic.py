"""--per-mic and --limit: tracks that go back into an editor."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import pytest
import soundfile
import soxr

import bsscli
from bsscli.audio.read import open_audio
from bsscli.audio.write import Writer
from tests.shared import RATE, clip, error_db

OUT = Path("separated/host")
SECONDS = 9


@cache
def studio():
    """Images (talker, microphone, sample) of a host and a guest who overlap, and noise. Nobody uses the third."""
    room = pra.ShoeBox([5, 4, 2.6], fs=RATE, materials=pra.Material(0.5), max_order=6)
    for name, place, start in (("english", [1.75, 2, 1.3], 0.3), ("french", [3.25, 2.1, 1.3], 3.4)):
        voice = clip(name)[RATE // 2 : 11 * RATE // 2]
        room.add_source(place, signal=0.01 * (voice - voice.mean()) / voice.std(), delay=start)
    room.add_microphone_array(np.transpose([[2, 2, 1.2], [3, 2.1, 1.2], [2.4, 2.8, 1.2]]))
    images = np.pad(room.simulate(return_premix=True), [(0, 0), (0, 0), (0, RATE)])[..., : SECONDS * RATE]
    return images, 1e-4 * np.random.default_rng(0).standard_normal(images.shape[1:])


@pytest.fixture
def mics():
    """What each microphone heard, and what belongs to it."""
    images, noise = studio()
    return images.sum(axis=0) + noise, np.stack([images[0, 0], images[1, 1], 0 * noise[0]])


def gain_db(cleaned, heard, own):
    return 10 * np.log10(np.sum((heard - own) ** 2, axis=-1) / np.sum((cleaned - own) ** 2, axis=-1))


def read(path):
    return soundfile.read(path)[0].T


def test_tracks_come_back_under_their_names_also_the_one_that_nobody_used(cli, mics, tree):
    heard, own = mics
    names = {"host.wav": "PCM_24", "my guest.flac": "PCM_16", "spare.wav": "FLOAT"}
    for (name, subtype), x in zip(names.items(), heard, strict=True):
        soundfile.write(name, x, RATE, subtype)
    shown = cli("separate", "--tracks", *names, "--per-mic", "-k", 2, "--html").stdout
    assert {name for name in tree(OUT) if not name.startswith("report")} == {*names, "turns.rttm"}
    assert {name: soundfile.info(OUT / name).subtype for name in names} == names
    assert gain_db(np.array([read(OUT / name) for name in names]), heard, own).min() > 10
    assert all(name in shown for name in names)
    assert {line.split()[7] for line in (OUT / "turns.rttm").read_text().splitlines()} == {"host", "my_guest"}


def test_a_late_recorder_at_another_rate_keeps_its_own_samples_and_is_stamped_with_its_place(cli, mics):
    heard, own = mics
    late, truth = (soxr.resample(x[1, RATE:], RATE, 22_050) for x in (heard, own))
    soundfile.write("host.wav", heard[0], RATE, "FLOAT")
    soundfile.write("guest.wav", late, 22_050, "FLOAT")
    report = json.loads(cli("separate", "--tracks", "host.wav", "guest.wav", "--per-mic", "-k", 2, "--json").stdout)
    assert gain_db(read(OUT / "host.wav"), heard[0], own[0]) > 8
    assert gain_db(read(OUT / "guest.wav"), late, truth) > 6
    with open_audio(OUT / "guest.wav") as guest:
        assert guest.rate == 22_050 and guest.time_reference / guest.rate == pytest.approx(1, abs=0.005)
    assert [entry["start_seconds"] for entry in report["microphones"]] == pytest.approx([0, 1], abs=0.005)


@pytest.mark.parametrize("layout", [[[0], [1]], [[2], [1, 0]]], ids=["mono", "both in one stereo track"])
def test_a_late_recorder_is_scored_at_its_place_and_each_source_at_its_own_channel(cli, mics, layout):
    first, late = layout
    start = RATE // 4  # before anybody speaks
    soundfile.write("host.wav", mics[0][first].T, RATE, "FLOAT")
    soundfile.write("guest.wav", mics[0][late, start:].T, RATE, "FLOAT")
    command = ["separate", "--tracks", "host.wav", "guest.wav", "--per-mic", "-k", 2, "--json"]
    placed = round(json.loads(cli(*command).stdout)["microphones"][1]["start_seconds"] * RATE)
    assert abs(placed - start) < 0.005 * RATE  # the way through the air cannot be told from a late start
    Path("truth").mkdir()
    for k, image in enumerate(studio()[0]):
        heard = np.vstack([image[first], np.roll(image[late], placed - start, axis=1)])
        soundfile.write(f"truth/{k}.wav", heard.T, RATE, "FLOAT")
    (result,) = json.loads(cli("evaluate", "truth", OUT, "--json", "--html").stdout)["results"]
    assert min(row["si_sdr"] for row in result["sources"]) > 15
    report = json.loads(cli(*command, "--overwrite", "--references", "truth").stdout)
    assert min(source["scores"]["si_sdr"] for source in report["sources"]) > 15


def test_a_drifting_channel_stays_on_its_own_clock(mics):
    heard, own = (np.tile(x[:2], 3) for x in mics)
    for x in (heard, own):
        x[1] = soxr.resample(x[1], RATE, RATE * (1 + 100e-6))[: x.shape[1]]
    result = bsscli.separate(heard, RATE, sources=2, per_mic=True)
    assert result.report["input"]["drift_ppm"]
    assert gain_db(result.sources, heard, own).min() > 6


def test_silence_stays_and_a_dead_channel_comes_back(mics):
    heard, own = mics
    heard[1, : 2 * RATE] = heard[2] = 0
    cleaned = bsscli.separate(heard, RATE, sources=2, per_mic=True).sources
    assert not cleaned[1, : 2 * RATE].any() and not cleaned[2].any()
    assert gain_db(cleaned[:2], heard[:2], own[:2]).min() > 6


@pytest.mark.parametrize("asked", [{"sources": 1}, {"sources": 5}, {"sources": 2, "method": "tifrom"}], ids=str)
@pytest.mark.parametrize("gains", [(1, 1), (0.03, 1)], ids=["even", "uneven"])
def test_a_wrong_count_or_method_makes_no_track_worse(mics, asked, gains):
    heard, own = (x[:2] * np.array(gains)[:, None] for x in mics)
    assert gain_db(bsscli.separate(heard, RATE, per_mic=True, **asked).sources, heard, own).min() > -0.2


def test_a_lone_talker_keeps_the_nearest_microphone_though_it_is_not_the_first():
    images, noise = studio()
    heard = (images[1] + noise)[:2]
    cleaned = bsscli.separate(heard, RATE, sources=1, per_mic=True).sources
    assert error_db(cleaned[1], images[1, 1]) < -30 and cleaned[0].std() < heard[0].std() / 3


def test_a_compact_array_has_no_bleed_to_remove_and_says_so(two_talkers):
    scene = bsscli.room(two_talkers, RATE, array="linear:2", t60=0.2)
    result = bsscli.separate(scene.mixture, RATE, sources=2, per_mic=True)
    assert error_db(result.sources, scene.mixture) < -20
    assert any("leave out --per-mic" in warning for warning in result.report["warnings"])


def test_channels_stereo_tracks_equal_names_and_a_part(cli, mics, tree):
    heard, own = mics
    part = slice(RATE, 8 * RATE)
    soundfile.write("host.wav", heard.T, RATE, "FLOAT")
    cli("separate", "host.wav", "--per-mic", "-k", 2, "--channels", "2,1", "--start", 1, "--duration", 7)
    assert sorted(tree(OUT)) == ["host_1.wav", "host_2.wav", "report.json", "turns.rttm"]
    assert gain_db(np.array([read(OUT / f"host_{c}.wav") for c in (1, 2)]), heard[:2, part], own[:2, part]).min() > 8
    cli("separate", "host.wav", "--per-mic", "-k", 2, "-o", "all.wav")
    assert gain_db(read("all.wav"), heard, own).min() > 8

    for folder, rows in (("a", [2, 0]), ("b", [1])):
        Path(folder).mkdir()
        with Writer(f"{folder}/take.wav", RATE, len(rows), heard.shape[1], is_float=True, time_reference=500) as writer:
            writer.write(heard[rows])
    cli("separate", "--tracks", "a", "b", "--per-mic", "-k", 2, "--start", 1, "--duration", 7)
    cleaned = np.vstack([read("separated/take/take.wav"), read("separated/take/take_2.wav")])[[1, 2, 0]]
    assert gain_db(cleaned, heard[:, part], own[:, part]).min() > 8
    with open_audio("separated/take/take_2.wav") as track:
        assert track.time_reference == 500 + RATE
    said = cli("separate", "--tracks", "-", "b", "--per-mic", input=Path("a/take.wav").read_bytes(), status=1).stderr
    assert "give a file" in said


@pytest.mark.parametrize("way", [{"per_mic": True}, {}, {"mic": "all"}], ids=str)
def test_a_limit_lowers_what_is_unwanted_by_so_much_and_no_more(mics, way):
    heard = mics[0][:2]
    full, limited, none = (bsscli.separate(heard, RATE, sources=2, limit=db, **way).sources for db in (None, 6, 0))
    np.testing.assert_allclose(none, np.broadcast_to(heard, none.shape), atol=1e-7)
    np.testing.assert_allclose(limited - full, (heard - full) * 10 ** (-6 / 20), atol=1e-7)
