"""Pages and tables that people pass on name no folder above those of the run."""

import re
from pathlib import Path

import pytest
import soundfile

from bsscli.results.sharing import Scope

QUICK = ("-m", "volmin-ao", "-k", "2", "--domain", "stft", "--html")


@pytest.mark.parametrize("spelt", [Path.absolute, Path])
def test_nothing_names_the_folders_above(cli, take, tmp_path, spelt):
    true, out = spelt(Path("secret one/true")), spelt(Path("secret two/out"))
    for name in ("good", "bad"):
        for talker, image in zip(("anna", "bert"), take(f"{true}/{name}/mixture.wav"), strict=True):
            soundfile.write(true / name / f"{talker}.wav", image.T[: 40000 if talker == "anna" else None], 16000)
    (true / "bad/mixture.wav").write_bytes(b"")
    cli("separate", true, "-o", out, "--references", true, *QUICK, status=1)
    tables = ["--junit", "junit.xml", "--csv", "scores.csv", "--min", "sdr=99", "--html"]
    cli("evaluate", true / "good", out / "good", *tables, status=3)
    assert "secret" not in (out / "good/mixture/evaluation.html").read_text()
    assert "secret" in cli("evaluate", true, out, *tables, status=3).stderr
    texts = {path.name: path.read_text() for path in Path().rglob("*") if path.suffix in (".html", ".xml", ".csv")}
    for name in ("index.html", "report.html", "junit.xml"):
        assert "anna.wav has 40000 samples" in texts[name]
    for path in [*out.rglob("*.html"), Path("junit.xml"), Path("scores.csv")]:
        assert not re.search(f"secret|{tmp_path.name}", path.read_text()), path


def test_the_home_folder_is_not_named_even_if_it_is_given(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", home := str(tmp_path / "alice"))
    assert Scope([Path(home)]).text(f"{home}: see '{home}/a.wav', 1 / 2") == "~: see '~/a.wav', 1 / 2"
