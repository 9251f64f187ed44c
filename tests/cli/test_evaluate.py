import csv
import json
import os
import shutil
import tracemalloc
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile
import soxr

import bsscli
from bsscli.kernels.threads import at_most
from tests.shared import RATE, SPEECH_FILES

TALKERS = np.stack([soundfile.read(path, RATE, RATE // 2)[0] for path in SPEECH_FILES[:2]])
HISS = np.random.default_rng(0).standard_normal(TALKERS.shape) * TALKERS.std(axis=1, keepdims=True)


def save(folder, signals, names="ab", rate=RATE):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, signal in zip(names, signals, strict=False):
        soundfile.write(os.fsencode(f"{folder}/{name}.wav"), signal.T, rate, "FLOAT")


def noisy(snr):
    return TALKERS + HISS * 10 ** (-np.array(snr, float).reshape(-1, 1) / 20)


def scored(cli, *arguments, status=0):
    return json.loads(cli("evaluate", *arguments, "--json", status=status).stdout)


def column(whole, name, result=0):
    return [row[name] for row in whole["results"][result]["sources"]]


@pytest.fixture
def pair(cli):
    """Estimates x and y are references b and a, at 30 and 20 dB."""
    save("true", TALKERS)
    save("found", noisy([20, 30])[::-1], "xy")


@pytest.fixture
def tree(cli):
    for name in ("one", "deep/two"):
        save(f"true/{name}", TALKERS)
        save(f"found/{name}", noisy(20), "xy")
    cli("evaluate", "true", "found", "--write-baseline", "base.json")


def test_folders_are_paired_and_scored(cli, pair):
    whole = scored(cli, "true", "found")
    assert column(whole, "estimate") == ["y.wav", "x.wav"]
    assert column(whole, "si_sdr") == pytest.approx([20, 30], abs=0.1)
    assert whole["mean"]["nmse"] == pytest.approx(10 * np.log10((0.01 + 0.001) / 2), abs=0.1)
    assert cli("evaluate", "true", "found").stdout.splitlines()[1].split()[:2] == ["a.wav", "y.wav"]


def test_a_file_holds_a_source_in_each_channel(cli, pair):
    save(".", [TALKERS, TALKERS.sum(axis=0)], ["both", "sum"])
    whole = scored(cli, "both.wav", "found", "--mixture", "sum.wav", "--html")
    assert column(whole, "reference") == ["both.wav:1", "both.wav:2"]
    unmixed = bsscli.evaluate(TALKERS, [TALKERS.sum(axis=0)] * 2).si_sdr
    assert column(whole, "si_sdr_improvement") == pytest.approx([20, 30] - unmixed, abs=0.1)


@pytest.mark.parametrize(
    "options",
    [[], ["--mic", "all"], ["--channels", "3,2"], ["--start", 0.5, "--duration", 2], ["--residual", "--flac"]],
)
def test_a_scene_and_its_result_work_as_they_stand(cli, options):
    cli("mix", *SPEECH_FILES[:2], "-o", "scene", "--matrix", "0.5,0.5;1,0.2;-0.1,1")
    method = ["-m", "volmin-ao", "--domain", "time", "-k", 2]
    report = json.loads(
        cli("separate", "scene/mixture.wav", *method, *options, "--references", "scene", "--json").stdout
    )
    [result] = scored(cli, "scene", "separated/mixture")["results"]
    assert min(row["sdr_improvement"] for row in result["sources"]) > 10 and result["mixing_error"] < -25
    assert ("isr" in result["mean"]) == ("all" in options)
    assert report["scores"] == result["mean"] | {name: result[name] for name in result.keys() & {"mixing_error", "der"}}
    mics = {source["file"]: None if "all" in options else source["mic"] for source in report["sources"]}
    assert {row["estimate"]: row["mic"] for row in result["sources"]} == mics
    assert scored(cli, "scene/references", "separated")["mean"] == result["mean"] | {"der": result["der"]}


def test_images_meet_mono_references_at_their_best_microphones(cli):
    scene = SPEECH_FILES[0].parent.parent / "mixtures" / "bleed"
    for mic in ("best", "all"):
        cli("separate", scene / "mixture.flac", "-m", "volmin-ao", "-k", 2, "--mic", mic, "-o", mic)
    best, images = scored(cli, scene, "best"), scored(cli, scene, "all")
    assert sorted(column(images, "mic")) == [1, 2]
    assert column(images, "sdr") == pytest.approx(column(best, "sdr"), abs=0.01)


def test_the_reports_microphones_are_used(cli):
    cli("room", *SPEECH_FILES[:2], "-o", "scene", "--t60", 0.2)
    images = [soundfile.read(f"scene/references/source_{k}.wav")[0].T for k in (1, 2)]
    save("found", [images[1][0], images[0][1]], "xy")
    sources = [{"file": "x.wav", "mic": 1}, {"file": "y.wav", "mic": 2}]
    facts = {"channels": [1, 2], "seconds": images[0].shape[1] / RATE}
    Path("found/report.json").write_text(json.dumps({"format": 1, "input": facts, "mic": "best", "sources": sources}))
    assert min(column(scored(cli, "scene", "found"), "si_sdr")) > 90
    assert [figure > 90 for figure in column(scored(cli, "scene", "found", "--mic", 1), "si_sdr")] == [False, True]
    assert "not among" in cli("evaluate", "scene", "found", "--mic", 3, status=1).stderr


def test_another_rate_is_resampled(cli):
    dull = soxr.resample(soxr.resample(TALKERS.T, RATE, 8000), 8000, RATE)
    save("true", dull.T)
    save("found", soxr.resample(dull, RATE, 44100).T, rate=44100)
    assert "44100 Hz" in cli("evaluate", "true", "found", "--min", "si-sdr=40").stderr


def test_windows_reach_json_and_csv(cli):
    save("true", TALKERS)
    save("found", np.where(np.arange(RATE) < RATE // 2, TALKERS, noisy(0)))
    whole = scored(cli, "true", "found", "--window", 0.5, "--csv", "scores.csv")
    first, second = column(whole, "windows")[0]["sdr"]
    assert first > 90 and second < 10
    lines = list(csv.DictReader(Path("scores.csv").read_text().splitlines()))
    assert [(line["window_start"], float(line["sdr"])) for line in lines[1:3]] == [("0.0", first), ("0.5", second)]


@pytest.mark.parametrize(
    ("gate", "status", "said"),
    [
        (["--min", "sdr=19", "--min", "SI-SDR=19", "--max", "nmse=-19", "--min", "pcc=0.99"], 0, ""),
        (["--min", "si_sdr=25"], 3, "found: reference a.wav: si_sdr is 20.0"),
        (["--max", "nmse=-25"], 3, "reference a.wav: nmse is -20"),
        (["--min", "sdrr=-50"], 3, "did you mean 'sdr'"),
        (["--min", "sdr_improvement=-50"], 3, "needs a reference that is not silent and the mixture"),
        (["--min", "isr=-50"], 3, "images"),
        (["--max", "mixing_error=50"], 3, "mixing matrix"),
        (["--min", "nmse=-50"], 2, "use --max"),
        (["--min", "sdr=nan"], 2, "MEASURE=NUMBER"),
        (["--min", "10"], 2, "MEASURE=NUMBER"),
        (["--tolerance", "1"], 2, "--baseline"),
        (["--window", "nan"], 2, "seconds"),
        (["--filter-length", "0"], 2, "1 or more"),
    ],
)
def test_limits(cli, pair, gate, status, said):
    assert said in cli("evaluate", "true", "found", *gate, status=status).stderr


def test_the_same_scores_pass_their_baseline(cli, tree):
    assert "2 of 2" in cli("evaluate", "true", "found", "--baseline", "base.json", "--tolerance", 0).stdout


def test_a_worsened_result_fails_the_baseline(cli, tree):
    save("found/deep/two", noisy([20, 18]), "xy")
    whole = scored(cli, "true", "found", "--baseline", "base.json", "--junit", "junit.xml", status=3)
    assert {(miss["recording"], miss["source"]) for miss in whole["misses"]} == {("deep/two", "b.wav")}
    assert f"{Path('found/deep/two')}: reference b.wav: sdr is 18." in whole["misses"][0]["message"]
    junit = ElementTree.parse("junit.xml").getroot()
    assert (junit.get("tests"), junit.get("failures"), junit.get("errors")) == ("6", "1", "0")
    assert junit.find(".//testcase[failure]").attrib == {"classname": "bsscli.deep/two", "name": "b.wav"}
    cli("evaluate", "true", "found", "--baseline", "base.json", "--tolerance", 2.5)
    strict = scored(cli, "true", "found", "--baseline", "base.json", "--tolerance", 3, "--tolerance", "sar=1", status=3)
    assert [miss["measure"] for miss in strict["misses"]] == ["sar"]


def edit(old, new):
    return lambda: Path("base.json").write_text(Path("base.json").read_text().replace(old, new))


@pytest.mark.parametrize(
    ("damage", "status", "said"),
    [
        (lambda: Path("found/one/x.wav").unlink(), 3, "reference a.wav: it has no estimate"),
        (lambda: shutil.rmtree("found/one"), 3, "the estimates are missing"),
        (lambda: shutil.rmtree("found"), 3, "the estimates are missing"),
        (lambda: Path("found/one/x.wav").write_bytes(b""), 3, "x.wav: the file is empty"),
        (lambda: save("found/one", TALKERS * 0, "x"), 3, "sdr is -100"),
        (lambda: save("found/one", TALKERS * np.nan, "x"), 3, "not finite"),
        (lambda: save("true/one", TALKERS * 0, "a"), 3, "not silent"),
        (lambda: shutil.rmtree("true/one"), 3, "one: it is in the baseline, but not among"),
        (lambda: Path("true/one/a.wav").rename("true/one/c.wav"), 3, "c.wav: it is not in the baseline"),
        (lambda: Path("found/one/report.json").write_text("[]"), 3, "not a report"),
        (edit('"sar"', '"snr"'), 3, "no measure 'snr'"),
        (edit('"format": 1', '"format": 2'), 1, "its format is 2"),
        (edit('"sdr": ', '"sdr": NaN, "isr": '), 1, "NaN stands where a number belongs"),
        (edit('"sar"', '"sdr"'), 1, "given twice"),
        (edit('"recordings": {', '"recordings": {}, "old": {'), 1, "holds no scores"),
        (edit("512", "256"), 1, "filter of 256 taps"),
        (lambda: Path("base.json").unlink(), 1, "cannot read the baseline"),
    ],
)
def test_nothing_missing_or_unknown_passes(cli, tree, damage, status, said):
    damage()
    assert said in cli("evaluate", "true", "found", "--baseline", "base.json", status=status).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_as_windows_saves_it(cli, tree, encoding):
    Path("base.json").write_text(Path("base.json").read_text(), encoding=encoding, newline="\r\n")
    cli("evaluate", "true", "found", "--baseline", "base.json")


def test_one_bad_case_neither_stops_a_tree_nor_enters_a_baseline(cli, tree):
    before = Path("base.json").read_bytes()
    shutil.rmtree("found/deep")
    whole = scored(cli, "true", "found", "--write-baseline", "base.json", "--junit", "junit.xml", status=1)
    assert not whole["passed"] and whole["results"][0]["error"] and whole["results"][1]["mean"]["sdr"] > 19
    assert ElementTree.parse("junit.xml").getroot().get("errors") == "1"
    assert Path("base.json").read_bytes() == before


@pytest.mark.parametrize("target", ["true/one/a.wav", "base.json", "found/one/report.json"])
def test_no_output_replaces_an_input(cli, tree, target):
    assert (
        "would be replaced"
        in cli("evaluate", "true", "found", "--baseline", "base.json", "--csv", target, status=1).stderr
    )


@pytest.mark.skipif(os.name == "nt" or os.uname().sysname == "Darwin", reason="such names cannot exist there")
def test_names_stay_text(cli):
    names = ["=1+1", "[red]\x1b[2J<b>&\udcff"]
    save("true/@sum", TALKERS, names)
    save("found/@sum", noisy(20), names)
    arguments = "--min", "sdr=50", "--csv", "scores.csv", "--junit", "junit.xml"
    run = cli("evaluate", "true", "found", *arguments, status=3)
    shown = "[red]\\x1b[2J<b>&\\xff.wav"
    assert shown in run.stderr and "\x1b" not in run.output
    lines = list(csv.DictReader(Path("scores.csv").read_text().splitlines()))
    assert {(line["recording"], line["reference"]) for line in lines} == {("'@sum", "'=1+1.wav"), ("'@sum", shown)}
    assert shown in [test.get("name") for test in ElementTree.parse("junit.xml").iter("testcase")]


@at_most(1)  # with more threads, the peak depends on how their work happens to overlap
def test_memory_does_not_grow_with_length(cli, pair):
    cli("evaluate", "true", "found")  # the imports
    peaks = []
    for seconds in (20, 100):
        save("true", np.tile(TALKERS, seconds))
        save("found", np.tile(noisy(20), seconds), "xy")
        tracemalloc.start()
        assert column(scored(cli, "true", "found"), "si_sdr") == pytest.approx([20, 20], abs=0.1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]
