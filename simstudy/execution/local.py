"""Workers on this machine: their start, and how their pieces come back.

A piece comes back as a file. If a worker were killed halfway through sending one down joblib's pipe, the run
would wait for the rest for ever.
"""

import os
import shutil
import signal
import threading
import time
from dataclasses import replace
from pathlib import Path

from simstudy.execution.work import Done, Task, perform
from simstudy.store.atomic import write_atomically


def start_worker(parent: int, spool: Path) -> None:
    """Leave Ctrl-C to the parent, and do not outlive it. A new `spool` makes joblib start new workers."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        shutil.rmtree(spool, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.getppid() == parent:  # on Windows a launcher may stand between them
        threading.Thread(target=watch, daemon=True).start()


def perform_into(spool: Path, task: Task) -> Done:
    done = perform(task)
    write_atomically(spool / str(done.number), done.piece)
    return replace(done, piece=b"")


def collect(spool: Path, done: Done) -> Done:
    file = spool / str(done.number)
    done = replace(done, piece=file.read_bytes())
    file.unlink()
    return done
