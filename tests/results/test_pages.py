"""The pages, in headless Chromium. Without it these tests are skipped, unless the variable CI is set."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from bsscli.dsp.signal import InMemory
from bsscli.results.pages import pictures
from tests.shared import SPEECH_FILES

QUICK = ["-m", "volmin-ao", "--domain", "time", "-k", 2, "--html"]
NAME = "<img src=x onerror=alert(1)> #1 50%&amp;'?"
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
    script = f"const players = [...document.querySelectorAll('audio')]; return {condition}"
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


def test_a_result_plays_and_switches_tracks(cli, browser):
    record(f"{NAME}.wav")
    cli("separate", f"{NAME}.wav", *QUICK)
    page = Path("separated", NAME, "report.html")
    visit(browser, page, 4)
    assert find(browser, "h1")[0].text == f"{NAME}.wav" and len(find(browser, "img")) == 3
    assert len(find(browser, ".confidence")) == 2 and "//" not in re.sub(r'data:[^"]*|// .*', "", page.read_text())
    spans = browser.execute_script("return [...document.querySelectorAll('path')].map(path => path.getBBox())")
    edges = [edge * 4 / pictures.COLUMNS for span in spans for edge in (span["x"], span["x"] + span["width"])]
    assert edges == pytest.approx([0, 3, 2, 4], abs=0.35)

    browser.execute_script("document.querySelectorAll('audio').forEach(p => p.playbackRate = 0.25)")
    find(browser, ".lane .timeline")[1].click()  # in the middle
    until(browser, "players[1].currentTime > 2.05 && players[1].played.start(0) > 1.9")
    until(browser, "players[1].webkitAudioDecodedByteCount > 0 && players[1].currentSrc.endsWith('source_1.wav')")
    browser.execute_script("document.querySelector('audio').play()")
    until(browser, "players[1].paused && players[0].played.length && players[0].currentTime > players[1].currentTime")
    assert browser.execute_script("return document.querySelector('audio').played.end(0)") > 2
    assert browser.get_log("browser") == []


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


def test_the_index_has_failures_and_the_least_confident_first(cli, browser):
    record("takes/clean.wav")
    record(f"takes/{NAME}.wav", snr=0)
    Path("takes/empty.wav").touch()
    cli("separate", "takes", *QUICK, status=1)
    browser.get(Path("separated/index.html").absolute().as_uri())
    assert [Path(cell.text).stem for cell in find(browser, "td.name")] == ["empty", NAME, "clean"]
    find(browser, "a")[0].click()
    until(browser, "players.length == 3")
    assert find(browser, "h1")[0].text == f"{NAME}.wav"


def test_an_evaluation_shows_scores_and_missed_gates(cli, browser):
    for case in ("good", NAME):
        talkers = record(f"true/{case}/mixture.wav", snr=None if case == "good" else 5)
        for name, talker in zip(("a", NAME), talkers, strict=True):
            soundfile.write(f"true/{case}/{name}.wav", talker, 16000)
        cli("separate", f"true/{case}/mixture.wav", "-o", f"found/{case}", *QUICK[:-1])
    cli("evaluate", "true", "found", "--html", "--window", 1, "--min", "sdr=20", "--csv", "scores.csv", status=3)
    browser.get(Path("found/evaluation.html").absolute().as_uri())
    assert [cell.text for cell in find(browser, "td.name")] == [NAME, "good"]
    find(browser, "a")[0].click()
    until(browser, "players.length == 5 && players.every(p => p.duration == 4 && p.currentSrc.startsWith('file:'))")
    assert "below the limit of 20" in find(browser, ".errors")[0].text
    assert len(find(browser, ".curve rect")) == 3 + 2  # a silent window has no bar
    sdr = float(Path("scores.csv").read_text().splitlines()[1].split(",")[5])
    assert find(browser, "tbody td")[2].text == f"{sdr:.1f}"


@pytest.mark.parametrize(("rate", "seconds"), [(8000, 0.3), (48000, 30)])
def test_a_tone_is_drawn_where_the_axes_say(rate, seconds):
    t = np.arange(int(rate * seconds)) / rate
    powers = pictures.spectrogram(InMemory((np.sin(2000 * np.pi * t) * (t > 0.75 * seconds))[None] + 5, rate))
    assert powers.sum(axis=1).argmax() + 0.5 == pytest.approx(
        dict(pictures.ticks(rate))["1 kHz"] * pictures.ROWS, abs=1
    )
    energies = powers.sum(axis=0)
    assert (energies > energies.max() / 2).argmax() == pytest.approx(0.75 * pictures.COLUMNS, abs=3)
