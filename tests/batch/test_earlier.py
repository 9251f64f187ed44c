"""Running again loses nothing, keeps nothing broken, and leaves nothing stale."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
import soundfile

from bsscli.results import write

QUICK = ("-m", "volmin-ao", "-k", "2", "--domain", "stft")
OUT = Path("separated/take")
OTHER = [(0.5, 0.1), (0.1, 0.5)]


@pytest.fixture
def separate(cli):
    return lambda *arguments, status=0: cli("separate", *arguments, *QUICK, status=status)


@pytest.fixture
def scene(take):
    """Writes NAME/mixture.wav with its references beside it."""

    def make(name):
        for talker, image in zip(("anna", "bert"), take(f"{name}/mixture.wav"), strict=True):
            soundfile.write(f"{name}/{talker}.wav", image.T, 16000, "FLOAT")

    return make


@pytest.mark.parametrize("options", [["--overwrite"], ["--resume"], ["--resume", "--seed", 1]])
@pytest.mark.parametrize("name", ["source_1.wav", "notes/labels.txt", "report.json"])
def test_an_edit_of_any_file_is_moved_aside(separate, take, tree, monkeypatch, name, options):
    def with_more(recording, settings, folder, *rest, real=write.write_tracks):
        (folder / "notes").mkdir()
        (folder / "notes/labels.txt").write_text("written by bsscli")
        return real(recording, settings, folder, *rest)

    monkeypatch.setattr(write, "write_tracks", with_more)
    take()
    separate("take.wav")
    original = (OUT / name).read_bytes()
    edited = original.replace(b'"why"', b'"talkers": ["Anna"], "why"') if ".json" in name else original[:-1] + b"!"
    (OUT / name).write_bytes(edited)
    assert "moved aside into earlier_1/" in separate("take.wav", *options).stderr
    assert (OUT / "earlier_1" / name).read_bytes() == edited != (OUT / name).read_bytes()
    assert (OUT / "earlier_1/source_2.wav").exists() == (name == "report.json")
    assert "1 separated, 0 kept, 0 failed" in separate(".", "-o", "elsewhere").stdout


def test_each_edit_gets_a_folder_and_what_is_unedited_just_goes(separate, take):
    take()
    for content in (None, b"first", b"", None, b"second"):
        if content is not None:
            (OUT / "source_2.wav").write_bytes(content)
        separate("take.wav", "--overwrite")
    assert [path.read_bytes() for path in sorted(OUT.glob("earlier_*/*"))] == [b"first", b"second"]
    stored = json.loads((OUT / "report.json").read_text())["sha256"]
    assert stored["source_2.wav"] == hashlib.sha256((OUT / "source_2.wav").read_bytes()).hexdigest()


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-999], lambda x: x[:5000] + bytes(len(x) - 5000)])
def test_resume_keeps_no_damaged_track(separate, take, damage):
    take()
    separate("take.wav")
    whole = (OUT / "source_1.wav").read_bytes()
    (OUT / "source_1.wav").write_bytes(damage(whole))
    separate("take.wav", "--resume")
    assert (OUT / "source_1.wav").read_bytes() == whole


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:300], lambda x: bytes(len(x))])
def test_resume_makes_up_for_a_power_cut(separate, take, damage):
    take()
    separate("take.wav")
    whole = (OUT / "source_1.wav").read_bytes()
    (OUT / "report.json").write_bytes(damage((OUT / "report.json").read_bytes()))
    (OUT / "source_1.wav").write_bytes(b"")
    (OUT / "source_2.wav").write_bytes(b"an edit")
    separate("take.wav", status=1)
    assert "the earlier report was damaged" in separate("take.wav", "--resume").stderr
    assert (OUT / "source_1.wav").read_bytes() == whole and (OUT / "earlier_1/source_2.wav").read_bytes() == b"an edit"
    assert "kept" in separate("take.wav", "--resume").stdout


def test_resume_tells_another_recording_from_one_that_moved_or_changed(separate, take, tree):
    take("monday/take.wav"), take("tuesday/take.wav", OTHER)
    separate("monday", "--resume")
    before = tree(OUT)
    assert "holds the result of monday/take.wav" in separate("tuesday", "--resume", status=1).stderr
    shutil.copytree("monday", "copy")
    assert "1 kept" in separate("copy", "--resume").stdout
    assert tree(OUT) == before
    assert "1 separated" in separate("copy", "--resume", "--seed", 1).stdout
    take("copy/take.wav", OTHER)
    assert "1 separated" in separate("copy", "--resume").stdout
    assert "1 separated" in separate("monday", "--overwrite").stdout


def test_parts_may_be_added_but_not_exchanged(separate, take):
    take("intro.wav"), take("monday.wav", OTHER), take("tuesday.wav", OTHER[::-1])
    separate("--join", "intro.wav")
    separate("--join", "intro.wav", "monday.wav", "--resume")
    assert "monday.wav" in separate("--join", "intro.wav", "tuesday.wav", "--resume", status=1).stderr


@pytest.mark.parametrize("name", ["separated/take/source_1.wav", "link.wav"])
def test_no_job_replaces_the_input_of_another(separate, take, tree, name):
    take()
    separate("take.wav", "--mic", "all")
    Path("link.wav").symlink_to(OUT / "source_1.wav")
    before = tree(OUT)
    assert "is an input" in separate("take.wav", name, "--overwrite", status=1).stderr
    assert tree(OUT) == before
    assert "1 kept" in separate("take.wav", name, "--mic", "all", "--resume", status=1).stdout  # an image is no mixture


def test_a_failure_to_score_does_not_cost_the_separation(separate, scene):
    scene("true/one"), scene("true/two")
    shutil.copy("true/one/anna.wav", "true/one/twin.wav")
    for _ in range(2):
        said = separate("true", "--references", "true", "--resume", "--html", status=1).stderr
        assert "are the same signal" in said and "the tracks are written, but without scores" in said
        assert Path("separated/one/mixture/source_2.wav").exists()
        assert 'href="one/mixture/report.html"' in Path("separated/index.html").read_text()
    Path("true/one/twin.wav").unlink()
    assert "1 separated, 1 kept" in separate("true", "--references", "true", "--resume", "--html").stdout


def test_pages_and_summaries_go_with_what_they_describe(cli, separate, scene, take, tree):
    def described():
        return {name for name in tree("separated") if name.endswith(("evaluation.html", "index.html", "summary.json"))}

    scene("true/one"), scene("true/two #2"), take()
    separate("true", "--references", "true", "--html")
    cli("evaluate", "true", "separated", "--html")
    separate("take.wav")
    assert len(described()) == 5
    separate("true/two #2/mixture.wav", "-o", "separated/two #2", "--overwrite")
    assert described() == {"one/mixture/evaluation.html"}
    Path("separated/one/mixture/source_1.wav").write_bytes(b"")
    cli("evaluate", "true", "separated", "--html", status=1)
    assert described() == {"evaluation.html", "two #2/mixture/evaluation.html"}
    separate("true/one/mixture.wav", "-o", "separated/one", "--overwrite")
    assert described() == {"two #2/mixture/evaluation.html"}


def test_a_users_own_page_stays(separate, take):
    take()
    separate("take.wav")
    (OUT / "evaluation.html").write_text("my notes")
    separate("take.wav", "--overwrite")
    assert (OUT / "evaluation.html").read_text() == "my notes"


def test_a_run_that_fails_whole_leaves_no_summary_of_success(separate, take):
    take("in/a.wav")
    separate("in")
    Path("in/a.wav").write_bytes(b"")
    separate("in", "--resume", status=1)
    assert json.loads(Path("separated/summary.json").read_text())["failed"] == 1
