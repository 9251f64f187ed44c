"""The default on meetings that are surveyed and separated in several clips."""

import numpy as np
import pytest
import soundfile

import bsscli
from bsscli.analysis.recording import CLIP_SECONDS, analyse
from bsscli.dsp.signal import InMemory
from bsscli.repair.recording import repair
from tests.rooms import conversation
from tests.shared import RATE, SAMPLES, paired_si_sdr

SEATS = 20, 130, 250
BEFORE, AFTER = "0102010210 ", "2102020120"  # the pause is from 30 to 33 s


def separated(*sittings, least=20, **options):
    """The result, once it is sure that each talker has one track from start to end."""
    x, truth = conversation(*sittings)
    assert x.shape[1] > CLIP_SECONDS * RATE
    result = bsscli.separate(x, RATE, mic=0, **options)
    assert len(result.sources) == len(truth)
    assert paired_si_sdr(truth, result.sources).min() > least
    return result


def test_one_who_leaves_and_one_who_arrives_keep_their_own_tracks_and_turns():
    script = "01010101" + "21212121"
    result = separated((script, SEATS))
    assert not result.report["warnings"]
    assert any("long" in reason for reason in result.report["why"])
    heard = [[turn.speaker for turn in result.turns if turn.start < at < turn.end] for at in np.arange(1.5, 48, 3)]
    assert len({(who, *speakers) for who, speakers in zip(script, heard, strict=True) if speakers}) == 3


def test_ten_words_get_a_track():
    result = separated(("01" * 9 + "2" + "01" * 7, SEATS), least=15)
    assert 1.5 < min(source["active_seconds"] for source in result.report["sources"]) < 4


def test_a_hum_is_background():
    x, truth = conversation(("0102", SEATS))
    hum = 0.2 * x.std() * np.sin(2 * np.pi * 200 / RATE * np.arange(x.shape[1]) + np.arange(4)[:, None] / 4)
    assert paired_si_sdr(truth, bsscli.separate(x + hum, RATE, mic=0).sources).min() > 23  # 17 dB with the hum


def test_a_clip_of_mere_background_changes_nothing():
    separated(("0101" + " " * 24 + "1010", SEATS))


@pytest.mark.parametrize(
    "options",
    [{"dereverb": True}, {}, {"method": "auxiva"}, {"turns": [(n % 2, 90 + 3 * n, 93 + 3 * n) for n in range(6)]}],
    ids=str,
)
def test_whole_clips_of_digital_silence_stay_silent(options):
    x, truth = (np.pad(a, [(0, 0), (90 * RATE, 0)]) for a in conversation(("010101", SEATS)))
    sources = bsscli.separate(x, RATE, mic=0, **options).sources
    assert len(sources) == 2 and not sources[:, : 90 * RATE].any()
    assert paired_si_sdr(truth, sources).min() > (6 if {"method", "dereverb"} & set(options) else 20)


@pytest.mark.parametrize(
    ("seats", "sources", "words"),
    [
        ((310, 130, 250), None, "followed to another seat"),
        ((310, 130, 250), 3, "followed to another seat"),
        ((130, 20, 250), None, "swap seats"),
        ((75, 185, 305), None, "microphones were moved"),
    ],
    ids=["one moves", "one moves, with -k", "two swap", "the array turns"],
)
def test_talkers_are_followed_to_other_seats_with_a_warning(seats, sources, words):
    (warning,) = separated((BEFORE, SEATS), (AFTER, seats), sources=sources).report["warnings"]
    assert words in warning
    assert "at about 3" in warning


def test_asking_for_one_more_keeps_two_seats_apart():
    x, _ = conversation((BEFORE, SEATS), (AFTER, (310, 130, 250)))
    report = bsscli.separate(x, RATE, sources=4).report
    assert min(source["active_seconds"] for source in report["sources"]) > 5
    assert not report["warnings"]


def test_a_repeated_recording_counts_as_one_copy():
    x = np.tile(soundfile.read(SAMPLES / "mixtures/meeting/mixture.flac", dtype="float32")[0].T, 16)
    assert analyse(repair(InMemory(x, RATE), range(4)), None, None, True, True, lambda share: None).sources == 3
