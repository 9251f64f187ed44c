"""Machine code on disk. Whatever is wrong with it, the numbers are right."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bsscli.kernels import cache
from bsscli.kernels.compiled import kernel
from bsscli.kernels.lanes import assigned, bins
from bsscli.kernels.native import build


def square(values, task):
    for group in assigned(task):
        bins(values, group)[0] *= bins(values, group)[0]


@pytest.fixture
def compiles(tmp_path, monkeypatch):
    """Runs the kernel as a new process would, and says whether it had to be compiled."""
    calls, machine_code = [], build.machine_code
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(build, "machine_code", lambda *arguments: calls.append(1) or machine_code(*arguments))

    def run():
        calls.clear()
        kernel("1 f")(square)(values := np.arange(32, dtype=np.float32)[None])
        assert values[0].tolist() == [n * n for n in range(32)]
        return bool(calls)

    return run


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: data[:-1] + bytes([data[-1] ^ 1])],
    ids=["empty", "cut", "one bit"],
)
def test_a_damaged_file_is_rebuilt(compiles, tmp_path, damage):
    assert compiles() and not compiles()
    (path,) = tmp_path.rglob("*.nbo")
    path.write_bytes(damage(path.read_bytes()))
    assert compiles() and not compiles()


def test_a_change_in_any_of_the_kernels_files_makes_it_stale(compiles, monkeypatch):
    assert compiles()
    digest = cache._digest
    monkeypatch.setattr(cache, "_digest", lambda path: digest(path) + b"new" * (path.name == "algebra.py"))
    assert compiles() and not compiles()


def test_a_folder_that_cannot_be_made_is_done_without(compiles, tmp_path):
    (tmp_path / "bsscli").touch()
    assert compiles() and compiles()


def test_a_full_disk_is_done_without_and_leaves_no_harm(compiles, monkeypatch):
    def full(path, data, write=Path.write_bytes):
        write(path, data[:100])
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", full)
        assert compiles() and compiles()
    assert compiles() and not compiles()


def test_the_first_run_gives_the_samples_of_the_second(take, tmp_path):
    take()
    command = [sys.executable, "-m", "bsscli", "separate", tmp_path / "take.wav", "-m", "auxiva", "-k", "2", "-o", "-"]
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    first, second = (subprocess.run(command, env=fresh, capture_output=True, check=True) for _ in range(2))
    assert b"compiling" in first.stderr and b"compiling" not in second.stderr
    assert len(first.stdout) > 100_000 and first.stdout == second.stdout
