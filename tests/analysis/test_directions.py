"""Azimuths, in rooms that pyroomacoustics simulates."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import pytest
import soundfile

import bsscli
from bsscli.analysis.directions import Directions, line_of
from bsscli.audio.positions import read_positions
from tests.shared import RATE, clip, si_sdr_table

CENTRE = np.array([2.9, 2.4, 1.1])
RING = tuple((x, y, 0.0) for x, y in pra.circular_2D_array([0, 0], 4, 0, 0.04).T.tolist())
SHAPES = {
    "ring": RING,
    "tetrahedron": ((0.03, 0.03, 0.03), (0.03, -0.03, -0.03), (-0.03, 0.03, -0.03), (-0.03, -0.03, 0.03)),
    "wide": ((0.3, 0, 0), (0, 0.2, 0), (-0.1, -0.1, 0), (0.05, 0, 0)),
}


@cache
def images(positions, azimuths, elevation=10, rate=RATE):
    """(source, channel, sample), of talkers 1.5 m away."""
    room = pra.ShoeBox([6, 5, 3], fs=rate, materials=pra.Material(0.4), max_order=8)
    for name, azimuth in zip(("english", "french"), azimuths, strict=False):
        way = pra.doa.utils.spher2cart(np.radians(azimuth), np.radians(90 - elevation), 1.5)
        room.add_source(CENTRE + way, signal=clip(name, rate)[rate : 4 * rate])
    room.add_microphone_array((CENTRE + positions).T)
    return room.simulate(return_premix=True).astype(np.float32)


def found(positions, heard, rate=RATE):
    directions, x = Directions(np.array(positions), rate), heard.sum(axis=0)
    for block in np.array_split(np.arange(x.shape[1]), 3):
        directions.add(x[:, block], heard[:, 0, block], x[[0] * len(heard)][:, block])
    return directions.azimuths()


def off(azimuths, truth):
    return np.abs((np.array(azimuths, float) - truth + 180) % 360 - 180).max()


@pytest.mark.parametrize(
    ("shape", "elevation", "rate"),
    [("ring", 40, 48_000), ("ring", 0, 8000), ("tetrahedron", -25, RATE), ("wide", 10, RATE)],
)
def test_any_array_finds_both_talkers(shape, elevation, rate):
    truth = tuple(np.random.default_rng(rate + elevation).integers(0, 360, 2).tolist())
    assert off(found(SHAPES[shape], images(SHAPES[shape], truth, elevation, rate), rate), truth) <= 6


def test_a_brief_talker_in_noise_is_found_from_a_few_onsets():
    heard = images(RING, (300,))[..., RATE : 2 * RATE]
    x = heard[0] + heard.std() * np.random.default_rng(0).standard_normal(heard.shape[1:], np.float32)
    directions = Directions(np.array(RING), RATE)
    directions.add(x, heard[:, 0], x[:1])
    assert off(directions.azimuths(), 300) <= 8


def test_the_convention_is_that_of_pyroomacoustics():
    heard = images(RING, (250,))
    theirs = pra.doa.algorithms["SRP"](np.transpose(RING)[:2], RATE, 512)
    theirs.locate_sources(pra.transform.stft.analysis(heard[0].T, 512, 256).T)
    assert off(found(RING, heard), np.degrees(theirs.azimuth_recon)) <= 8


@pytest.mark.parametrize(
    ("way", "line", "seen"), [((1, 0, 0), 0, (50, 120)), ((-1, 0, 0), 0, (50, 120)), ((0, 1, 0), 90, (130, 240))]
)
def test_a_line_gives_the_mirror_image_on_its_left(way, line, seen):
    positions = tuple(tuple(step * v for v in way) for step in (0, 0.06, 0.12))
    assert line_of(np.array(positions)) == line
    assert off(found(positions, images(positions, (50, 240), 0)), seen) <= 6


def test_no_azimuth_is_given_where_none_can_be_told():
    assert found(RING, images(RING, (30,), 88)) == [None]
    assert found([RING[1], RING[0], *RING[2:]], images(RING, (135,))) == [None]
    assert found([(0, 0, z) for z in (0, 0.1, 0.2, 0.3)], images(RING, (30,))) == [None]
    noise = np.random.default_rng(0).standard_normal((1, 2, 3 * RATE)).astype(np.float32)
    assert found(RING[:2], noise) == found(RING[:2], 0 * noise) == [None]


@pytest.mark.parametrize("method", ["auto", "cacgmm"])
def test_each_azimuth_is_that_of_its_own_track(method):
    heard = images(RING, (200, 70))
    result = bsscli.separate(heard.sum(axis=0), RATE, method, 2, mic=0, array=np.array(RING) + 3)
    talkers = si_sdr_table(heard[:, 0], result.sources).argmax(axis=0)
    assert off([source["azimuth_degrees"] for source in result.report["sources"]], np.array([200, 70])[talkers]) <= 6


def test_a_spec_or_a_file_for_all_channels_or_the_picked_ones(cli):
    x = images(RING, (200,))[0]
    soundfile.write("take.wav", np.vstack([0 * x[:1], x]).T / 2, RATE, "FLOAT")
    np.savetxt("five.txt", [(0, 0, 0), *RING])

    def run(*options, status=0):
        return cli("separate", "take.wav", "-k", 1, "--resume", "--array", *options, status=status)

    for options in (["five.txt"], ["five.txt", "--channels", "4,2,3"], ["circular:4:0.04", "--channels", "2-5"]):
        report = json.loads(run(*options, "--json").stdout)
        assert off([report["sources"][0]["azimuth_degrees"]], 200) <= 4
        np.testing.assert_allclose(
            report["input"]["array"], np.loadtxt("five.txt")[np.array(report["input"]["channels"]) - 1], atol=1e-9
        )
    assert "cannot tell front from back" in run("five.txt", "--channels", "2,4").stderr
    assert "kept" in run("five.txt", "--channels", "2,4").stdout
    np.savetxt("five.txt", np.loadtxt("five.txt") * 1.1)
    assert "kept" not in run("five.txt", "--channels", "2,4").stdout
    assert "4 microphones, and the recording 5" in run("circular:4", status=1).stderr
    assert "none.txt: cannot read" in run("none.txt", status=1).stderr


def test_tracks_that_had_to_be_lined_up_have_no_directions(cli):
    x = images(RING, (200,))[0] / 2
    for name, track in {"a.wav": x[0], "b.wav": x[2], "late.wav": x[2, 4000:]}.items():
        soundfile.write(name, track, RATE, "FLOAT")
    command = ["separate", "-k", 1, "--array", "linear:2:0.08", "--overwrite", "--json", "--tracks", "a.wav"]
    assert off([json.loads(cli(*command, "b.wav").stdout)["sources"][0]["azimuth_degrees"]], 20) <= 10
    assert "one recorder" in cli(*command, "late.wav", status=1).stderr


@pytest.mark.parametrize(
    "data",
    [
        b"# left, right\r\n-0.05 0 0.5 # first\r\n\r\n5e-2\t0\t.5",
        "\ufeffx,y,z\n-0.05,0,0.5\n0.05, 0, 0.5\n".encode(),
        "−0,05;0;0,5\n0,05;0;0,5\n".encode("utf-16"),
    ],
)
def test_positions_as_people_save_them(tmp_path, data):
    Path(tmp_path, "array.txt").write_bytes(data)
    assert read_positions(tmp_path / "array.txt") == ((-0.05, 0, 0.5), (0.05, 0, 0.5))


@pytest.mark.parametrize(
    "text", ["", "0 0 0", "0 0\n1 0", "0 0 0\n0,5 0", "0 0 0\nnan 0 0", "0 0 0\n45 0 0", "1 0 0 0\n2 1 0 0"]
)
def test_positions_that_make_no_sense_are_refused(tmp_path, text):
    Path(tmp_path, "array.txt").write_text(text)
    with pytest.raises(bsscli.BsscliError, match=r"array\.txt: "):
        read_positions(tmp_path / "array.txt")
