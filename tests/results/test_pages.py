"""The pages, in headless Chromium. Without it these tests are skipped, unless the variable CI is set."""

import json
import os
import re
import shutil
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import soundfile
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from bsscli.audio.read import open_audio
from bsscli.audio.rttm import Turn, as_rttm
from bsscli.dsp.signal import InMemory
from bsscli.results.pages import pictures
from bsscli.results.pages.result import INDEX_STYLE, write_result_page
from tests.shared import SPEECH_FILES

QUICK = ["-m", "volmin-ao", "--domain", "time", "-k", 2, "--html"]
NAME = "<img src=x onerror=alert(1)> #1 50%&amp;'?"
PLAYERS = "[...document.querySelectorAll('audio')]"
FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium and chromedriver are not on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    as_root = ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in [*FLAGS.split(), "mute-audio", "window-size=1300,1400", *as_root]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def until(browser, condition):
    script = f"const players = {PLAYERS}; return {condition}"
    WebDriverWait(browser, 30, 0.05).until(lambda _: browser.execute_script(script))


def visit(browser, page, seconds):
    browser.get_log("browser")
    browser.get(Path(page).absolute().as_uri())
    until(browser, f"players.length && players.every(p => Math.abs(p.duration - {seconds}) < 0.2)")
    until(browser, f"[...document.images].every(i => i.naturalWidth == {pictures.COLUMNS})")


def record(path, repeats=1, snr=None):
    """Four seconds, of which one talker has the first three and the other the last two."""
    talkers = np.stack([soundfile.read(file, 64000, 8000)[0] for file in SPEECH_FILES[:2]])
    talkers[0, 48000:] = talkers[1, :32000] = 0
    mixture = np.array([[1, 0.2], [0.3, 1]]) @ talkers / 2
    if snr is not None:
        mixture += np.random.default_rng(0).standard_normal(mixture.shape) * mixture.std() * 10 ** (-snr / 20)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.tile(mixture, repeats).T, 16000, "PCM_16")
    return talkers


def bars(browser, seconds):
    """For each track, the start and the end of each stretch that is drawn."""
    paths = [path.get_attribute("d") for path in find(browser, "#activity path")]
    return [[int(x) * seconds / pictures.COLUMNS for x in re.findall(r"(?:M|0H)(\d+)", path)] for path in paths]


def press(browser, *keys):
    ActionChains(browser).send_keys(*keys).perform()


def state(browser):
    """The players that play, the chosen track's name, and the time that is shown."""
    playing = browser.execute_script(f"return {PLAYERS}.flatMap((p, k) => p.paused ? [] : [k])")
    return playing, find(browser, "#heard")[0].text, find(browser, "time")[0].text.split(" / ")[0]


def slowed(browser, rate=0.1):
    browser.execute_script(f"{PLAYERS}.forEach(p => p.playbackRate = {rate})")


def assert_fits_a_phone(browser):
    """At 390 pixels, no text lies beyond the screen, and no cell is hidden."""
    metrics = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    try:
        boxes = browser.execute_script(
            "const parts = document.querySelectorAll('td:not(:empty), h1, h2, li, dd, #play, .verdict p');"
            "return [...parts].map(part => part.getBoundingClientRect())"
        )
        assert all(0 <= box["left"] < box["right"] <= 390 for box in boxes)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 390
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def redraw(change):
    """Draws the page of separated/take again, from its report as `change` leaves it."""
    report = json.loads(Path("separated/take/report.json").read_text())
    change(report)
    with open_audio("take.wav") as recording:
        write_result_page(Path("separated/take"), report, recording, "take.wav", Path("take"))


def test_a_result_shows_its_verdict_and_its_turns(cli, browser):
    record(f"{NAME}.wav")
    cli("separate", f"{NAME}.wav", *QUICK)
    page = Path("separated", NAME, "report.html")
    visit(browser, page, 4)
    assert find(browser, "body")[0].text.splitlines()[:2] == [f"{NAME}.wav", "This result seems clean"]
    assert len(find(browser, "img")) == 3 and len(find(browser, ".confidence")) == 2
    assert "//" not in re.sub(r'data:[^"]*|// .*', "", page.read_text())
    assert [edge for own in bars(browser, 4) for edge in (own[0], own[-1])] == pytest.approx([0, 3, 2, 4], abs=0.35)
    assert not find(browser, "nav")[0].is_displayed()  # there is no index
    assert [entry for entry in browser.get_log("browser") if INDEX_STYLE not in entry["message"]] == []


def test_a_doubt_leads_the_page_and_named_tracks_get_their_own_turns(cli, browser):
    def change(report):
        for source, name in zip(report["sources"], ("anna b.wav", f"{NAME}.wav"), strict=True):
            Path("separated/take", source["file"]).rename(Path("separated/take", name))
            source["file"] = name
        source |= {"confidence": 0.2, "doubt": "Two <b>talkers</b> share it; try -k 3."}
        report["warnings"] = [f"{name}: {source['doubt']}"]
        turns = [Turn("anna b", 0.5, 1.5), Turn("anna b", 1, 2), Turn("anna b", 3, 9)]
        Path("separated/take/turns.rttm").write_text(as_rttm(turns, "take"))

    record("take.wav")
    cli("separate", "take.wav", *QUICK)
    redraw(change)
    visit(browser, "separated/take/report.html", 4)
    assert find(browser, ".verdict.low")[0].text.splitlines() == [
        "Do not trust 1 of the 2 tracks",
        f"The weakest track is {NAME}.wav: by an estimate, its faults are 6 dB quieter than its source. "
        "Two <b>talkers</b> share it; try -k 3.",
    ]
    assert bars(browser, 4) == [[0.5, 2, 3, 4], []] and not find(browser, ".warnings")
    assert [label.text for label in find(browser, "#activity .muted")] == ["2.5 s, 62% of the time", "never"]


def test_the_plan_shows_who_sat_where(cli, browser):
    def drawn(array, *azimuths):
        def change(report):
            report["input"]["array"] = array
            for source, azimuth in zip(report["sources"], azimuths, strict=True):
                source["azimuth_degrees"] = azimuth

        redraw(change)
        visit(browser, "separated/take/report.html", 4)
        boxes = [circle.rect for circle in find(browser, "#seats circle:not(.mic *)")]
        middle, *seats = (complex(box["x"] + box["width"] / 2, -box["y"] - box["height"] / 2) for box in boxes)
        assert all(abs(a - b) > 0.9 * boxes[1]["width"] for a, b in combinations(seats, 2))
        labels = [label.text for label in find(browser, "#seats .label > :last-child")]
        return np.angle(np.array(seats) - middle, deg=True) % 360, labels

    record("take.wav")
    cli("separate", "take.wav", *QUICK)
    angles, labels = drawn([[5, 2, 1], [5, 2.1, 1]], 150, 153)  # along Y
    assert angles == pytest.approx([30, 150, 27, 153], abs=1) and labels == ["150° or 30°", "153° or 27°"]
    assert "cannot tell front from back" in find(browser, "#seats")[0].text
    assert_fits_a_phone(browser)
    angles, labels = drawn([[0, 0, 0], [0.1, 0, 0]], None, 45)
    assert angles == pytest.approx([315, 45], abs=1) and labels == ["direction unknown", "45° or 315°"]


def test_microphones_are_shown_and_played_on_the_recordings_time_axis(cli, browser):
    def change(report):
        """The guest's recorder started a second late, at another rate, and a third microphone was not used."""
        sound = soundfile.read("separated/take/source_2.wav")[0]
        soundfile.write("separated/take/guest.wav", np.repeat(sound[16000:], 3), 48000)
        soundfile.write("separated/take/spare.wav", np.zeros((64000, 2)), 16000)
        files = {"guest.wav": ([1, 2], 1), "spare.wav": ([3, 4], 0)}
        report["microphones"] = [{"file": f, "channels": c, "start_seconds": s} for f, (c, s) in files.items()]
        for source, confidence in zip(report["sources"], (0.9, 0.4), strict=True):
            source |= {"file": "guest.wav", "confidence": confidence}
        Path("separated/take/turns.rttm").write_text("no turns")  # so that they are found from the sound

    record("take.wav")
    cli("separate", "take.wav", *QUICK)
    redraw(change)
    visit(browser, "separated/take/report.html", 4)
    guest, spare = bars(browser, 4)
    assert (guest[0], guest[-1]) == pytest.approx((2, 4), abs=0.35) and not spare
    assert [label.text for label in find(browser, ".confidence")] == ["0.40 of 1"]


@pytest.mark.parametrize("options", [["--mp3", "--array", "linear:2:0.1"], ["--per-mic", "--mp3"]])
def test_each_long_track_plays_a_file_of_its_own(cli, browser, options):
    record("take.wav", repeats=8)
    cli("separate", "take.wav", *QUICK, *options)
    visit(browser, "separated/take/report.html", 32)
    until(browser, "new Set(players.map(p => p.currentSrc)).size == 3")
    assert all(bars(browser, 32)) and len(find(browser, "#seats .label")) == 2 * ("--array" in options)


def test_one_control_and_the_keys_play_all_tracks_from_one_position(cli, browser):
    record("take.wav")
    cli("separate", "take.wav", *QUICK)
    visit(browser, "separated/take/report.html", 4)
    slowed(browser)
    assert not any(player.is_displayed() for player in find(browser, "audio"))
    assert state(browser) == ([], "source_1.wav", "0:00.0")
    find(browser, "#play")[0].click()
    until(browser, "players[1].webkitAudioDecodedByteCount > 0 && players[1].currentSrc.endsWith('source_1.wav')")
    find(browser, "#transport input")[0].click()  # in the middle, while it plays
    press(browser, "2")
    until(browser, "players[2].played.length && players[2].played.start(0) > 1.9")
    assert state(browser)[:2] == ([2], "source_2.wav")

    find(browser, "#transport .chip")[0].click()
    assert state(browser)[:2] == ([0], "mixture")
    press(browser, " ")  # which does not also press the button that has the focus
    playing, _, stopped = state(browser)
    assert not playing and "0:01.9" <= stopped < "0:04"
    press(browser, "1", "7")
    assert state(browser) == ([], "source_1.wav", stopped)
    press(browser, Keys.LEFT)
    assert state(browser) == ([], "source_1.wav", "0:00.0")

    find(browser, ".lane .timeline")[2].click()
    slowed(browser, 4)
    until(browser, "players[2].played.end(players[2].played.length - 1) > 3.9 && players[2].currentTime == 0")
    press(browser, "0")  # which stopped half way
    assert state(browser) == ([], "mixture", "0:00.0")
    slowed(browser)
    press(browser, " ")
    until(browser, "players[0].played.length && players[0].played.start(0) == 0")


def test_other_programs_tracks_may_be_short_faint_and_without_turns(cli, browser):
    talkers = record("true/mixture.wav")
    Path("found").mkdir()
    for name, talker in zip("ab", talkers, strict=True):
        soundfile.write(f"true/{name}.wav", talker, 16000)
    soundfile.write("found/a.wav", talkers[0, :48000] + talkers[1, :48000] / 4, 16000)
    soundfile.write("found/b.mp3", talkers[1], 16000)
    soundfile.write("found/c.wav", talkers.sum(axis=0) / 100, 16000, "FLOAT")
    cli("evaluate", "true", "found", "--html")
    browser.get(Path("found/evaluation.html").absolute().as_uri())
    until(browser, "players.length == 6 && players.every(p => p.duration)")
    assert re.search("weakest track is a.wav: its faults .* other sources that leak", find(browser, ".verdict")[0].text)
    _, second, leftover = bars(browser, 4)
    assert (second[0], second[-1]) == pytest.approx((2, 4), abs=0.35) and not leftover and not find(browser, "nav")

    slowed(browser)
    timeline = find(browser, "#activity .timeline")[1]
    ActionChains(browser).move_to_element_with_offset(timeline, int(0.3 * timeline.size["width"]), 0).click().perform()
    press(browser, "2")
    assert state(browser)[:2] == ([4], "reference b.wav")
    press(browser, "1")  # which has ended by then
    playing, _, time = state(browser)
    assert not playing and "0:03.1" <= time < "0:04"


def test_a_short_result_plays_wherever_its_page_is_sent(cli, browser):
    record("take.wav")
    cli("separate", "take.wav", *QUICK, "--residual")
    visit(browser, shutil.copy("separated/take/report.html", "alone.html"), 4)
    find(browser, ".lane .timeline")[2].click()
    until(browser, "players[2].currentTime > 2.05 && players[2].currentSrc.startsWith('data:')")
    assert not any(notice.is_displayed() for notice in find(browser, ".error"))


def test_a_long_result_has_a_small_page_that_plays_its_files(cli, browser):
    record("take.wav", repeats=10)
    cli("separate", "take.wav", *QUICK)
    assert Path("separated/take/report.html").stat().st_size < 400_000
    visit(browser, "separated/take/report.html", 40)
    find(browser, ".lane .timeline")[0].click()
    until(browser, "players[0].currentTime > 20.1 && players[0].played.start(0) > 19")
    browser.get(Path(shutil.copy("separated/take/report.html", "alone.html")).absolute().as_uri())
    until(browser, "[...document.querySelectorAll('.error')].every(notice => !notice.hidden)")
    press(browser, " ")
    assert state(browser)[0] == []


def test_the_index_has_failures_and_the_least_confident_first(cli, browser):
    record("takes/clean.wav")
    record(f"takes/{NAME}.wav", snr=0)
    Path("takes/empty.wav").touch()
    cli("separate", "takes", *QUICK, status=1)
    browser.get(Path("separated/index.html").absolute().as_uri())
    assert [Path(cell.text).stem for cell in find(browser, "td.name")] == ["empty", NAME, "clean"]
    assert find(browser, ".verdict h2")[0].text == "Of 3 recordings: 1 failed, 1 with a poor track"
    assert_fits_a_phone(browser)
    find(browser, "a")[0].click()
    until(browser, "players.length == 3")
    assert find(browser, "h1")[0].text == f"{NAME}.wav"
    assert_fits_a_phone(browser)
    find(browser, "nav a")[0].click()
    until(browser, "location.href.endsWith('/separated/index.html')")

    cli("separate", "takes/clean.wav", *QUICK, "--overwrite")  # which outdates the index
    visit(browser, Path("separated", NAME, "report.html"), 4)
    assert not find(browser, "nav")[0].is_displayed()


def test_an_evaluation_shows_scores_and_missed_gates(cli, browser):
    for case in ("good", NAME):
        talkers = record(f"true/{case}/mixture.wav", snr=None if case == "good" else 5)
        for name, talker in zip(("a", NAME), talkers, strict=True):
            soundfile.write(f"true/{case}/{name}.wav", talker, 16000)
        cli("separate", f"true/{case}/mixture.wav", "-o", f"found/{case}", *QUICK[:-1])
    cli("evaluate", "true", "found", "--html", "--window", 1, "--min", "sdr=20", "--csv", "scores.csv", status=3)
    browser.get(Path("found/evaluation.html").absolute().as_uri())
    assert [cell.text for cell in find(browser, "td.name")] == [NAME, "good"]
    assert_fits_a_phone(browser)
    find(browser, "a")[0].click()
    until(browser, "players.length == 5 && players.every(p => p.duration == 4 && p.currentSrc.startsWith('file:'))")
    assert "below the limit of 20" in find(browser, ".errors")[0].text
    assert len(find(browser, ".curve rect")) == 3 + 2  # a silent window has no bar
    sdr = float(Path("scores.csv").read_text().splitlines()[1].split(",")[5])
    assert find(browser, "tbody [data-label=SDR]")[0].text == f"{sdr:.1f} dB"
    assert find(browser, ".verdict h2")[0].text == "Do not trust this result"
    assert_fits_a_phone(browser)
    find(browser, "nav a")[0].click()
    until(browser, "location.href.endsWith('/found/evaluation.html')")


@pytest.mark.parametrize(("rate", "seconds"), [(8000, 0.3), (48000, 30)])
def test_a_tone_is_drawn_where_the_axes_say(rate, seconds):
    t = np.arange(int(rate * seconds)) / rate
    powers = pictures.spectrogram(InMemory((np.sin(2000 * np.pi * t) * (t > 0.75 * seconds))[None] + 5, rate))
    assert powers.sum(axis=1).argmax() + 0.5 == pytest.approx(
        dict(pictures.ticks(rate))["1 kHz"] * pictures.ROWS, abs=1
    )
    energies = powers.sum(axis=0)
    assert (energies > energies.max() / 2).argmax() == pytest.approx(0.75 * pictures.COLUMNS, abs=3)
