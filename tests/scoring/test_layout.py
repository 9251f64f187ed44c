"""Data sets, named stems and turns, through `evaluate` and `separate --references`."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from bsscli.audio.rttm import Turn, as_rttm
from bsscli.scoring.listing import pairs_by_name
from tests.cli.test_evaluate import HISS, TALKERS, column, noisy, save, scored

QUICK = ("-m", "volmin-ao", "-k", "2", "--domain", "stft")
UTTERANCES = ["050a_1.7_442o_-1.7", "b", "c"]
MATRIX = np.array([[1, 0.3], [0.2, 1]]) / 2


def data_set(top, mixes=("mix",)):
    """Utterances of different lengths, and estimates in mine/ that are 20 dB clean and numbered at random."""
    for i, name in enumerate(UTTERANCES):
        cut = slice(16000 - 900 * i)
        for k in range(2):
            save(f"{top}/s{k + 1}", [TALKERS[k, cut]], [name])
            save(f"mine/s{(k + i) % 2 + 1}", [noisy(20)[k, cut]], [name])
        for mix in mixes:
            save(f"{top}/{mix}", [(MATRIX @ TALKERS + 0.1 * HISS * (mix == "mix_both"))[:, cut]], [name])


@pytest.mark.parametrize("mixes", [(), ("mix",), ("mix_clean",)])
def test_each_utterance_is_a_recording(cli, mixes):
    data_set("set", mixes)
    save("set/noise", HISS, UTTERANCES)
    whole = scored(cli, "set", "mine", "--min", "si_sdr=19", "--write-baseline", "base.json", "--html")
    assert [result["name"] for result in whole["results"]] == sorted(UTTERANCES, key=lambda name: name[0].isdigit())
    assert column(whole, "reference") == ["s1/b.wav", "s2/b.wav"] == column(whole, "estimate")[::-1]
    assert ("sdr_improvement" in whole["mean"]) == bool(mixes)
    assert len(list(Path("mine").glob("*evaluation.html"))) == 4
    cli("evaluate", "set", "mine", "--baseline", "base.json")


def test_a_tree_of_data_sets_and_estimates_in_folders(cli):
    data_set("wav8k/min/tt")
    for i, name in enumerate(UTTERANCES):
        save(f"found/min/tt/{name}", noisy(20)[:, : 16000 - 900 * i], "xy")
    assert scored(cli, "wav8k", "found")["mean"]["si_sdr"] == pytest.approx(20, abs=0.5)
    assert scored(cli, "found/min/tt", "mine")["mean"]["si_sdr"] > 90


@pytest.mark.parametrize("given", ["set", "set/mix_both", "set/mix_both/b.wav"])
def test_results_of_separate_meet_a_data_set(cli, given):
    data_set("set", ("mix_clean", "mix_both"))
    save("set/noise", HISS, UTTERANCES)
    cli("separate", given, *QUICK, "--references", "set")
    reports = {path.parent: json.loads(path.read_text()) for path in Path("separated").rglob("report.json")}
    results = scored(cli, "set", "separated/b" if given.endswith(".wav") else "separated")["results"]
    assert len(results) == len(reports) == {"set": 6, "set/mix_both": 3}.get(given, 1)
    for result in results:
        assert result["mean"]["si_sdr"] > 10
        assert result["mean"] | {"mixing_error": None} == pytest.approx(reports[Path(result["estimates"])]["scores"])


def test_which_of_several_mixtures_is_not_guessed(cli):
    data_set("set", ("mix_clean", "mix_single"))
    run = cli("evaluate", "set", "mine")
    assert "--mixture" in run.stderr and "SDRi" not in run.stdout
    assert "SDRi" in cli("evaluate", "set", "mine", "--mixture", "set/mix_clean").stdout
    assert column(scored(cli, "set", "mine", "--mixture", "set/mix_single"), "reference") == ["s1/b.wav"]


@pytest.mark.parametrize(("names", "length"), [(["source_1", "source_2"], 16000), ("ab", 15000)])
def test_recordings_called_s1_and_s2_are_still_a_tree(cli, names, length):
    for name, end in (("s1", 16000), ("s2", length)):
        save(f"true/{name}", TALKERS[:, :end], names)
        save(f"found/{name}", noisy(20)[:, :end], "xy")
    assert [result["name"] for result in scored(cli, "true", "found", "--min", "sdr=19")["results"]] == ["s1", "s2"]


@pytest.mark.parametrize("gone", ["s1/b.wav", "*/b.wav", "s1/*"])
def test_what_is_left_out_counts_as_the_mixture(cli, gone):
    data_set("set")
    before = scored(cli, "set", "mine")
    for path in (paths := list(Path("mine").glob(gone))):
        path.unlink()
    after = scored(cli, "set", "mine", status=int(gone == "*/b.wav"))
    rows = [row for result in before["results"] for row in result["sources"]]
    left = [row["sdr_improvement"] for row in rows if Path("mine", row["estimate"]) not in paths]
    assert after["mean"]["sdr_improvement"] == pytest.approx(sum(left) / len(rows), abs=1e-4)
    assert after["mean"]["sar"] < before["mean"]["sar"]


def test_swapped_stems_are_not_forgiven(cli):
    save("true", TALKERS, ["vocals", "drums"])
    save("found", noisy(20), ["drums", "Vocals"])
    os.mkfifo("found/bass.wav")
    whole = scored(cli, "true", "found", "--min", "sdr=10", status=3)
    assert column(whole, "estimate") == ["drums.wav", "Vocals.wav"]
    assert "the names pair" in whole["results"][0]["warnings"][-1]


@pytest.mark.parametrize(
    ("references", "estimates", "pairs"),
    [
        ("bass.wav drums.wav vocals.wav", "no_vocals.flac vocals.flac", {2: 1}),
        ("01_kick.wav 02_snare.wav", "02_snare.wav 01_kick.wav", {0: 1, 1: 0}),
        ("guitar1.wav guitar2.wav voice.wav", "guitar1.wav guitar2.wav voice.wav", {2: 2}),
        ("source_1.wav", "source_1.wav source_2.wav", {}),
        ("s1_dry.wav s2_dry.wav", "s1_dry.wav", {}),
        ("s1/take.wav s2/take.wav", "s2/take.wav", {}),
        ("take.wav:1 take.wav:2", "take.wav:1 take.wav:2", {}),
    ],
)
def test_only_named_stems_are_paired_by_name(references, estimates, pairs):
    assert pairs_by_name(references.split(), estimates.split()) == pairs


TRUE = [Turn("anna", 0, 0.6), Turn("bert", 0.4, 1)]


def turns(folder, given, name="take"):
    with Path(folder, "turns.rttm").open("a") as file:
        file.write(as_rttm(given, name))


@pytest.fixture
def meetings(cli):
    """Of 1.2 s of speech each, `one` has none wrong and `two` misses 0.2 s in the overlap and confuses 0.1 s."""
    for name, found in {"one": TRUE, "two": [Turn("y", 0, 0.7), Turn("x", 0.7, 1)]}.items():
        save(f"true/{name}", TALKERS)
        save(f"found/{name}", noisy(20), "xy")
        turns(f"true/{name}", [Turn("carl", 0, 1)], "another")
        turns(f"true/{name}", TRUE, name)
        turns(f"found/{name}", found)


def test_der_reaches_every_output(cli, meetings):
    whole = scored(cli, "true", "found", "--collar", 0, "--csv", "scores.csv", "--html")
    assert whole["results"][1]["turns"] == {"speech": 1.2, "missed": 0.2, "false_alarm": 0, "confused": 0.1}
    assert [result["der"] for result in whole["results"]] == [0, 0.25] and whole["mean"]["der"] == 0.125
    assert [line["der"] for line in csv.DictReader(Path("scores.csv").read_text().splitlines())][1:3] == ["0.0", "0.25"]
    assert "DER 25.0%" in Path("found/two/evaluation.html").read_text()
    assert "0.1250" in cli("evaluate", "true", "found", "--collar", 0).stdout
    assert "DER: 0.2500" in cli("evaluate", "true/two", "found/two", "--collar", 0).stdout
    assert scored(cli, "true/two", "found/two", "--collar", 0.1)["mean"]["der"] == 0


def test_der_is_gated(cli, meetings):
    def gate(*options, status):
        return cli("evaluate", "true", "found", "--collar", 0, *options, status=status).stderr

    gate("--max", "der=0.25", "--write-baseline", "base.json", status=0)
    gate("--baseline", "base.json", "--tolerance", "der=0", status=0)
    assert "found/two: der is 0.2500, above" in gate("--max", "der=0.2", status=3)
    assert "der=0.08" in gate("--max", "der=8", status=2)
    assert "collar of 0 s" in gate("--baseline", "base.json", "--collar", 0.1, status=1)
    turns("found/one", [Turn("carl", 0, 0.1)])
    assert "found/one: der is 0.0833" in gate("--baseline", "base.json", "--tolerance", 1, status=3)
    Path("found/one/turns.rttm").write_text("nonsense")
    assert "line 1 is not RTTM" in gate("--baseline", "base.json", status=3)
    Path("found/one/turns.rttm").unlink()
    assert "needs a turns.rttm on both sides" in gate("--max", "der=0.5", status=3)
    assert scored(cli, "true", "found", "--collar", 0)["mean"]["der"] == pytest.approx((1.2 + 0.3) / 2.4)


def test_the_turns_of_a_part_count_from_its_start(cli, meetings):
    sources = [{"file": f"{name}.wav", "mic": 1} for name in "xy"]
    facts = {"channels": [1], "start_seconds": 0.5, "seconds": 0.4}
    shutil.rmtree("found")
    save("found", noisy(20)[:, 8000:14400], "xy")
    Path("found/report.json").write_text(json.dumps({"input": facts, "mic": "best", "sources": sources}))
    turns("found", [Turn("x", 0, 0.1), Turn("y", 0, 0.4)])
    [result] = scored(cli, "true/one", "found", "--collar", 0)["results"]
    assert (result["der"], result["turns"]["speech"]) == (0, 0.5)
