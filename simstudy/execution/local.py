"""Workers on this machine: their start, and how their pieces come back.

A piece comes back as a file. If a worker were killed halfway through sending one down joblib's pipe, the run
would wait for the rest for ever.
"""

import multiprocessing.resource_tracker
import os
import pickle
import shutil
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from joblib.externals.loky.backend import resource_tracker

from simstudy.execution.tasks import Done, Task
from simstudy.execution.work import perform
from simstudy.memory import collect_rarely
from simstudy.store.atomic import write_atomically


@contextmanager
def signals_held() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM while workers are started. One that is cut off then prints a traceback."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            heard: list[int] = []
            stack.callback(lambda: signal.raise_signal(heard[0]) if heard else None)
            for number in (signal.SIGINT, signal.SIGTERM):
                before = signal.signal(number, lambda number, _: heard.append(number))
                stack.callback(signal.signal, number, before or signal.SIG_DFL)
        if sys.platform != "win32":  # the workers inherit the block, so they never hear Ctrl-C
            for tracker in (multiprocessing.resource_tracker, resource_tracker):  # starting one lifts it
                tracker.ensure_running()
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield


@contextmanager
def quiet_cancelling() -> Iterator[None]:
    """If work is cancelled while a task waits to be sent, a thread of joblib 1.6 kills the workers, looks for
    that task, and ends with a KeyError. It had nothing left to do, so its traceback is not printed."""
    before = threading.excepthook

    def hook(raised: threading.ExceptHookArgs) -> None:
        flags = getattr(raised.thread, "executor_flags", None)
        if not (raised.exc_type is KeyError and flags and flags.kill_workers):
            before(raised)

    threading.excepthook = hook
    try:
        yield
    finally:
        threading.excepthook = before


def start_worker(parent: int, spool: Path) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it. A new `spool` makes joblib start new workers."""

    def watch() -> None:
        import psutil

        # Not os.getppid: on Windows it never changes, and a launcher may stand between them.
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        shutil.rmtree(spool, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_rarely()
    threading.Thread(target=watch, daemon=True).start()


def perform_into(spool: Path, task: Task) -> int:
    write_atomically(spool / str(task.number), pickle.dumps(perform(task)))
    return task.number


def collect(spool: Path, number: int) -> Done:
    done: Done = pickle.loads((spool / str(number)).read_bytes())
    (spool / str(number)).unlink()
    return done
