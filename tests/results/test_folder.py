"""A result appears whole or not at all, and only ever replaces files that bsscli wrote."""

import itertools
import json
import shutil
from pathlib import Path

import pytest

from bsscli import OutputError
from bsscli.results.folder import staged

OLD = {"a.wav": "old a", "b.wav": "old b", "sub/c.wav": "old c"}
NEW = {"a.wav": "new a", "d.wav": "new d"}


def publish(folder, files, **options):
    with staged(folder, "report.json", **options) as work:
        for name, text in (files | {"report.json": json.dumps({"first": files["a.wav"]})}).items():
            (work / name).parent.mkdir(exist_ok=True)
            (work / name).write_text(text)


def test_overwriting_removes_the_old_files_and_keeps_the_users(tmp_path, tree):
    publish(tmp_path / "out", OLD)
    (tmp_path / "out" / "source_9.wav").write_text("mine")
    with pytest.raises(OutputError, match="--overwrite"):
        publish(tmp_path / "out", NEW)
    publish(tmp_path / "out", NEW, overwrite=True)
    files = tree(tmp_path / "out")
    assert json.loads(files.pop("report.json"))["files"] == ["a.wav", "d.wav", "report.json"]
    assert files == {"a.wav": b"new a", "d.wav": b"new d", "source_9.wav": b"mine"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.wav", "mine"),
        ("report.json", "not JSON"),
        ("report.json", "[]"),
        ("report.json", '{"format": 1, "files": []}'),
        ("report.json", '{"files": ["a.wav", "report.json"]}'),
        ("report.json", '{"format": 1, "files": ["../precious", "report.json"]}'),
    ],
)
def test_a_users_file_with_a_results_name_is_never_replaced(tmp_path, tree, name, text):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text(text)
    (tmp_path / "precious").write_text("mine")
    before = tree(tmp_path)
    with pytest.raises(OutputError, match="in the way"):
        publish(tmp_path / "out", NEW, overwrite=True)
    assert tree(tmp_path) == before


def test_an_input_is_never_replaced_by_whatever_name_it_is_given(tmp_path):
    publish(tmp_path / "out", OLD)
    (tmp_path / "link.wav").symlink_to(tmp_path / "out" / "b.wav")
    with pytest.raises(OutputError, match="is an input"):
        publish(tmp_path / "out", NEW, overwrite=True, inputs=[tmp_path / "link.wav"])


def test_a_failure_leaves_not_even_an_empty_folder(tmp_path, tree):
    with pytest.raises(ZeroDivisionError), staged(tmp_path / "deep" / "out", "report.json") as work:
        (work / "a.wav").write_text(str(1 / 0))
    assert tree(tmp_path) == {}


def test_two_runs_cannot_write_one_folder(tmp_path):
    with staged(tmp_path / "out", "report.json") as work:
        with pytest.raises(OutputError, match="another run"):
            publish(tmp_path / "out", NEW)
        (work / "report.json").write_text('{"first": true}')
    assert json.loads((tmp_path / "out" / "report.json").read_text())["first"] is True


def test_a_linked_folder_stays_a_link(tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "out").symlink_to("disk")
    publish(tmp_path / "out", NEW)
    assert (tmp_path / "out").is_symlink()
    assert (tmp_path / "disk" / "a.wav").read_text() == "new a"


def test_a_kill_at_any_step_loses_no_edit(tmp_path, monkeypatch, tree):
    live, rename, killed = tmp_path / "live", Path.rename, []
    publish(live, OLD, notes=[])
    (live / "a.wav").write_text("edited a")
    (live / "sub/c.wav").write_text("edited c")

    def copying(source, target):
        killed.append(shutil.copytree(live, tmp_path / f"killed{len(killed)}"))  # the disk as a kill would leave it
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", copying)
        publish(live, NEW, overwrite=True, notes=(notes := []))
    assert notes == ["edited or damaged: a.wav, sub/c.wav moved aside into earlier_1/"]
    assert tree(live / "earlier_1") == {"a.wav": b"edited a", "sub": None, "sub/c.wav": b"edited c"}
    for folder in killed:
        publish(folder, NEW, overwrite=True, notes=[])
        left = [data for name, data in tree(folder).items() if data and name != "report.json"]
        assert sorted(left) == [b"edited a", b"edited c", b"new a", b"new d"]


def test_stopping_at_any_step_of_a_replacement_loses_nothing(tmp_path, monkeypatch, tree):
    live, rename = tmp_path / "live", Path.rename
    publish(live, OLD)
    (live / "notes.txt").write_text("mine")
    before, killed = tree(live), []

    for stop in itertools.count():
        steps = itertools.count()

        def stopping(source, target, steps=steps, stop=stop):
            if next(steps) == stop:
                killed.append(shutil.copytree(live, tmp_path / f"killed{stop}"))  # the disk as a kill would leave it
                raise KeyboardInterrupt
            return rename(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "rename", stopping)
            try:
                publish(live, NEW, overwrite=True)
                break
            except KeyboardInterrupt:
                assert tree(live) == before

    assert len(killed) == len(OLD) + len(NEW) + 2
    for folder in killed:
        assert not (folder / "report.json").exists() or before.items() <= tree(folder).items()
        with pytest.raises(OutputError, match="already holds a result"):
            publish(folder, NEW)
        assert tree(folder) == before
