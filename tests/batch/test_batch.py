"""Folders: the search, the summary, --resume, and the executors with their workers killed."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from bsscli.batch import attempt, executors

QUICK = ("-m", "volmin-ao", "-k", "2", "--domain", "stft")
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
NAMES = ["a", "b", "day 2/a", "day 2/c"]


@pytest.fixture
def recordings(take):
    for index, name in enumerate(NAMES):
        take(f"in/{name}.wav", [(0.8, 0.1 * index), (0.2, 0.7)])


@pytest.fixture
def start(cli):
    """Starts Python in the test's folder, and ends what is still running afterwards."""
    with ExitStack() as stack:

        def spawn(*arguments, **options):
            process = stack.enter_context(subprocess.Popen([sys.executable, *arguments], text=True, **options))
            stack.callback(process.kill)
            return process

        yield spawn


def statuses(printed):
    return {line["folder"]: line["status"] for line in json.loads(printed)["results"]}


def audio(files):
    return {name: data for name, data in files.items() if name.endswith(".wav")}


def until(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def stuck_worker(processes):
    """The process that waits for the named pipe in/b.wav, once it is the only one at work."""
    if all(Path("out", name, "report.json").exists() for name in NAMES if name != "b"):
        for process in processes:
            with suppress(psutil.Error):
                held = [Path(file.path) for file in process.open_files()]
                if any(path.name == "lock" and (path.parent / "new").exists() for path in held):
                    return process
    return None


def block_b():
    """A search passes over a pipe, so it must be named beside the folder."""
    Path("in/b.wav").rename("b.wav")
    os.mkfifo("in/b.wav")


def test_the_tree_is_mirrored_and_bad_files_do_not_stop_the_rest(cli, recordings, take):
    take("in/no suffix")
    Path("in/0 broken.wav").write_text("not audio " * 20)
    Path("in/notes.txt").write_text("not audio " * 20)
    Path("in/._a.wav").write_text("what macOS leaves beside a file")
    Path("in/day 2/circle").symlink_to("..")
    result = cli("separate", "in", "-o", "out", *QUICK, "--html", status=1)
    assert "in/0 broken.wav" in result.stderr
    assert "5 separated, 0 kept, 1 failed" in result.stdout
    summary = Path("out/summary.json").read_text()
    assert statuses(summary) == dict.fromkeys([*NAMES, "no suffix"], "separated") | {"0 broken": "failed"}
    first, *rest = json.loads(summary)["results"]
    assert first["status"] == "failed"
    assert [line["confidence"] for line in rest] == sorted(line["confidence"] for line in rest)
    assert all(Path("out", name, "source_2.wav").exists() for name in NAMES)
    assert not Path("out/0 broken").exists()
    assert 'href="day%202/c/report.html"' in Path("out/index.html").read_text()


def test_a_search_waits_for_no_pipe(cli, recordings):
    for name in ("pipe.wav", "report.json", "no suffix"):
        os.mkfifo(f"in/{name}")
    result = cli("separate", "in", *QUICK, "--json")
    assert statuses(result.stdout) == dict.fromkeys(NAMES, "separated")
    assert "in/pipe.wav is a pipe" in result.stderr


@pytest.mark.parametrize("name", ["summary.json.wav", "index.html.wav", "summary.json/take.wav", "a/report.json.wav"])
def test_no_result_takes_the_place_of_a_summary_or_a_report(cli, take, name):
    take("in/a.wav"), take(f"in/{name}")
    cli("separate", "in", *QUICK, "--html")
    assert list(statuses(Path("separated/summary.json").read_text()).values()) == ["separated"] * 2


@pytest.mark.parametrize(("loop", "out"), [("out", "out"), ("out", "out/deep"), ("out/a", "out")])
def test_an_output_that_is_a_loop_of_links_is_named(cli, recordings, loop, out):
    Path(loop).parent.mkdir(exist_ok=True)
    Path(loop).symlink_to(Path(loop).name)
    assert "loop of links" in cli("separate", "in", "-o", out, *QUICK, status=1).stderr


def test_an_unforeseen_fault_costs_one_file(cli, recordings, monkeypatch):
    real = attempt._produce
    monkeypatch.setattr(attempt, "_produce", lambda job, *rest: 1 / 0 if job.name == "in/a.wav" else real(job, *rest))
    result = cli("separate", "in", *QUICK, status=1)
    assert "in/a.wav: a fault in bsscli: ZeroDivisionError" in result.stderr
    assert "3 separated" in result.stdout


def test_a_search_passes_over_earlier_results_wherever_they_are(cli, take):
    take()
    for out in ("separated", ".", "third"):
        printed = cli("separate", ".", "-o", out, *QUICK, "--mic", "all", "--residual", "--json").stdout
        assert statuses(printed) == {"take": "separated"}


def test_inputs_that_would_share_a_folder_are_refused_before_any_work(cli, recordings, take):
    take("in/day 2/c.bwf")
    said = cli("separate", "in", status=1).stderr
    assert "c.bwf" in said
    assert "c.wav" in said
    assert not Path("separated").exists()


def test_resume_redoes_what_is_missing_or_changed_and_nothing_else(cli, recordings, take):
    def resume(*options):
        return statuses(cli("separate", "in", "-o", "out", *QUICK, "--resume", "--json", *options).stdout)

    assert resume() == dict.fromkeys(NAMES, "separated")
    Path("in/a.wav").touch()
    Path("out/b/source_2.wav").unlink()
    times = Path("in/day 2/a.wav").stat()
    take("in/day 2/a.wav", [(0.5, 0.1), (0.1, 0.5)])
    os.utime("in/day 2/a.wav", ns=(times.st_atime_ns, times.st_mtime_ns))  # the same size and date, other sound
    assert resume() == {"a": "kept", "b": "separated", "day 2/a": "separated", "day 2/c": "kept"}
    Path("out/a/report.json").unlink()
    assert resume() == dict.fromkeys(NAMES, "kept") | {"a": "separated"}
    assert resume("-q") == dict.fromkeys(NAMES, "kept")
    assert resume("--mic", 1) == dict.fromkeys(NAMES, "separated")


def test_workers_give_the_same_audio_and_divide_the_cores(cli, recordings, tree, monkeypatch):
    shares, worker = [], executors._Worker
    monkeypatch.setattr(executors, "usable_cores", lambda: 3)
    monkeypatch.setattr(executors, "_Worker", lambda threads: shares.append(threads) or worker(threads))
    cli("separate", "in", "-o", "one")
    cli("separate", "in", "-o", "two", "-j", 2)
    assert sorted(shares) == [1, 2]
    assert len(audio(tree("one"))) == 8
    assert audio(tree("two")) == audio(tree("one"))


def start_two_workers(start):
    program = "from bsscli.batch import executors; executors.usable_cores = lambda: 2; import bsscli.cli as c; c.main()"
    block_b()
    run = start("-c", program, "separate", "in", "in/b.wav", "-o", "out", *QUICK, "-j2", "--json", stdout=-1)
    return run, until(lambda: stuck_worker(psutil.Process(run.pid).children()))


def test_a_workers_death_costs_one_file_which_resume_makes_up(cli, recordings, start, capfd):
    run, worker = start_two_workers(start)
    worker.kill()
    assert statuses(run.communicate()[0]) == dict.fromkeys(NAMES, "separated") | {"b": "failed"}
    assert "in/b.wav: its worker died" in capfd.readouterr().err
    Path("b.wav").replace("in/b.wav")
    assert "1 separated, 3 kept" in cli("separate", "in", "-o", "out", *QUICK, "--resume").stdout
    assert not list(Path().rglob("*.partial"))


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_ending_a_batch_ends_its_workers_and_keeps_what_is_finished(recordings, start, capfd, number, status):
    run, _ = start_two_workers(start)
    run.send_signal(number)
    run.communicate(timeout=120)  # returns once the workers too have closed their standard output
    assert run.returncode == status
    assert "Traceback" not in capfd.readouterr().err
    assert sorted(path.name for path in Path("out").iterdir()) == ["a", "day 2"]
    assert not list(Path().rglob("*.partial"))


def start_scheduler(start):
    process = start(
        "-m", "dask", "scheduler", *LOCAL, "--port", "0", "--scheduler-file", file := Path("scheduler.json")
    )
    text = until(lambda: file.exists() and file.read_text().endswith("}") and file.read_text())
    return process, json.loads(text)["address"]


def test_a_killed_scheduler_ends_the_run_with_one_line(recordings, start):
    scheduler, address = start_scheduler(start)
    run = start("-m", "bsscli", "separate", "in", *QUICK, "--scheduler", address, stderr=-1)
    assert "no workers yet" in run.stderr.readline()
    scheduler.kill()
    assert run.communicate(timeout=120)[1] == f"error: lost the scheduler at {address}; run again with --resume\n"
    assert run.returncode == 1


def test_a_cluster_gives_the_same_audio_though_a_worker_is_killed(cli, recordings, start, tree):
    cli("separate", "in", "-o", "here", *QUICK)
    block_b()
    Path("elsewhere").mkdir()
    _, address = start_scheduler(start)
    # Two threads each, so that no job waits behind the blocked one.
    command = ["-m", "dask", "worker", address, *LOCAL, "--no-nanny", "--nthreads", "2", "--local-directory", "."]
    workers = [psutil.Process(start(*command, cwd="elsewhere").pid) for _ in range(2)]
    run = start(
        "-m", "bsscli", "separate", "in", "in/b.wav", "-o", "out", *QUICK, "--scheduler", address, "--json", stdout=-1
    )

    victim = until(lambda: stuck_worker(workers))
    Path("b.wav").replace("in/b.wav")
    victim.kill()
    assert statuses(run.communicate(timeout=120)[0]) == dict.fromkeys(NAMES, "separated")
    assert run.returncode == 0
    assert audio(tree("out")) == audio(tree("here"))
    assert not list(Path().rglob("*.partial"))


def test_a_missing_extra_names_its_install_command(cli, take, monkeypatch):
    take()
    monkeypatch.setitem(sys.modules, "distributed", None)
    said = cli("separate", "take.wav", "--scheduler", "not an address", status=1).stderr
    assert re.search(r"pip install (-e )?'(\.|/.*)\[cluster\]'", said)
