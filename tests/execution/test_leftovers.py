"""No process and no lock outlasts its run."""

import errno
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial

import psutil
import pytest
from runner_support import replicates, run, start, study, time_out_only_hangs, wait_for, write

from simstudy.errors import RunError
from simstudy.store import claim

HANGS_ONCE = """
import os, pathlib, subprocess, sys
HERE = pathlib.Path(__file__).parent

def fit(data):
    if not (HERE / "pids").exists():
        sleep = [sys.executable, "-Sc", "import time; time.sleep(600)"]
        apart = subprocess.Popen(sleep, start_new_session=True)
        (HERE / "pids").write_text(f"{apart.pid} ")
        if os.name == "posix":
            subprocess.run("sleep 600 & echo $! >> pids", shell=True, cwd=HERE)
        (HERE / "hanging").touch()
        apart.wait()
    return {"slope": 1}
"""


def running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def test_a_timeout_ends_the_functions_own_subprocesses(tmp_path, monkeypatch):
    time_out_only_hangs(monkeypatch, tmp_path / "hanging")
    document = study(replicates=2, methods={"m": {"function": "mine.py:fit", "timeout": 0.2}})
    run(write(tmp_path, document, HANGS_ONCE), tmp_path / "out")
    assert len(replicates(tmp_path / "out")) == 4
    pids = list(map(int, (tmp_path / "pids").read_text().split()))
    assert len(pids) == (2 if os.name == "posix" else 1)
    wait_for(lambda: not any(map(running, pids)), 20)


def workers(process):
    with suppress(psutil.Error, OSError):  # one that is just starting may have no command line yet
        family = psutil.Process(process.pid).children(recursive=True)
        return [each.pid for each in family if "popen_loky" in str(each.cmdline())]
    return []


def test_a_killed_run_leaves_no_worker(tmp_path):
    file = write(tmp_path, study(replicates=100_000_000))
    with start("simstudy", "run", file, "--out", tmp_path / "out", "--jobs", 2) as process:
        try:
            wait_for(lambda: len(workers(process)) > 1)
            started = workers(process)
        finally:
            process.kill()
    wait_for(lambda: not any(map(running, started)), 60)


@pytest.mark.skipif(os.name != "posix", reason="Windows has neither SIGTERM nor process groups")
@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 143), ("SIGINT", 130)])
def test_a_signal_while_workers_start_leaves_none(tmp_path, name, status):
    file = write(tmp_path, study(replicates=100_000_000))
    words = ["simstudy", "run", file, "--out", tmp_path / "out", "--jobs", 2]
    listening = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with start(*words, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=listening) as process:
        try:
            wait_for(lambda: workers(process))
            started = workers(process)
            (os.killpg if name == "SIGINT" else os.kill)(process.pid, getattr(signal, name))
            said = process.communicate(timeout=50)[1]  # which waits for all that share its standard error
        finally:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == status
    wait_for(lambda: not any(map(running, started)), 20)
    assert re.fullmatch("Interrupted.\n.*Run the same command again to go on.\n", said)


INTERRUPTED_BEFORE_A_TASK_IS_SENT = """
import _thread, sys
from joblib.externals.loky.process_executor import _ExecutorManagerThread as Manager
from simstudy.cli import main

send, interrupts = Manager.add_call_item_to_queue, [_thread.interrupt_main]

def send_late(self):
    if interrupts:
        interrupts.pop()()
    if self.executor_flags.shutdown:
        send(self)

Manager.add_call_item_to_queue = send_late
sys.exit(main())
"""


def test_an_interrupt_before_a_task_is_sent_shows_no_traceback(tmp_path):
    file = write(tmp_path, study(replicates=100_000_000))
    listening = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    words = ["run", file, "--out", tmp_path / "out", "--jobs", "2"]
    command = [sys.executable, "-c", listening + INTERRUPTED_BEFORE_A_TASK_IS_SENT, *words]
    said = subprocess.run(command, capture_output=True, text=True, timeout=100).stderr
    assert re.fullmatch("Interrupted.\n.*Run the same command again to go on.\n", said)


@pytest.mark.skipif(os.name != "posix", reason="Windows has no flock")
@pytest.mark.parametrize("refusal", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_without_flock_a_live_run_keeps_others_out_and_a_killed_one_does_not(tmp_path, monkeypatch, refusal):
    def flock(*_):
        raise OSError(refusal, os.strerror(refusal))

    def sleep(seconds):
        """A waiting run's clock moves only here, and not before a live run has had its turn to renew."""
        before = marker.stat().st_mtime_ns
        wait_for(lambda: not alive or marker.stat().st_mtime_ns != before)
        slept.append(seconds)

    marker, slept, alive = tmp_path / claim.LEASE, [], True
    monkeypatch.setattr("fcntl.flock", flock)
    monkeypatch.setattr(claim, "_LEASE_SECONDS", 0.4)
    monkeypatch.setattr(time, "sleep", sleep)
    for clock in ("monotonic", "perf_counter"):
        monkeypatch.setattr(time, clock, lambda: sum(slept))
    with claim.claim(tmp_path):
        left = marker.read_text().replace(socket.gethostname(), "another-node")
        if refusal == errno.ENOSYS:
            with pytest.raises(RunError, match=re.escape(f"delete {marker}")), claim.claim(tmp_path):
                pass
    assert not marker.exists() and "another-node" in left
    marker.write_text(left)
    waited, alive = sum(slept), False
    with claim.claim(tmp_path):
        assert "another-node" not in marker.read_text() and sum(slept) - waited >= 0.4
