"""A child process for code that may crash or hang, so that it takes nothing else with it.

Each thread has its own child, which also gives users' code NumPy's global random state to itself. It is a
plain subprocess because a dask worker may not start one of multiprocessing's.
"""

import os
import pickle
import queue
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import cloudpickle

from simstudy.usercode.faults import death
from simstudy.usercode.r.process import SCRATCH

T = TypeVar("T")
_thread = threading.local()
# For libraries that users' code loads later than any limit can be put on them.
_ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"], "1"
)


class Lost(Exception):
    """The child died, or was stopped for taking too long."""


def _relay(stream: IO[bytes], inbox: "queue.SimpleQueue[bytes | None]") -> None:
    with stream, suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(stream))
    inbox.put(None)


def _send(stream: IO[bytes], message: object) -> None:
    pickle.dump(cloudpickle.dumps(message), stream)
    stream.flush()


def kill_family(pid: int) -> None:
    """Kill a child that leads its own group, with all that it started, even what has left the group."""
    import psutil

    family = []
    with suppress(psutil.Error):
        family = [*(leader := psutil.Process(pid)).children(recursive=True), leader]
    for process in family:
        if process.pid != os.getpid():
            with suppress(psutil.Error):
                process.kill()
    if sys.platform != "win32":  # those whose parents have ended, as after `command &`
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


class _Child:
    def __init__(self) -> None:
        self.scratch = str(Path(tempfile.gettempdir(), f"simstudy-{secrets.token_hex(8)}"))  # made if needed
        paths = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), SCRATCH: self.scratch}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **_ONE_THREAD, **paths},
            start_new_session=True,  # Ctrl-C is for the parent
        )
        self.replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        threading.Thread(target=_relay, args=(self.process.stdout, self.replies), daemon=True).start()

    def ask(self, request: object, timeout: float | None) -> bytes:
        assert self.process.stdin
        with suppress(OSError):  # it has died, as the reply will say
            _send(self.process.stdin, request)
        while True:
            try:
                # Never an endless wait, which Ctrl-C cannot break on Windows.
                reply = self.replies.get(timeout=min(timeout or 0.5, threading.TIMEOUT_MAX))
            except queue.Empty:
                if self.process.poll() is None:
                    if timeout:
                        raise Lost("the fit was stopped at its timeout") from None
                    continue
                reply = None  # a process that it forked holds the pipe open
            if reply is None:
                raise Lost(death(self.process.wait()))
            return reply

    def stop(self) -> None:
        assert self.process.stdin
        kill_family(self.process.pid)
        self.process.wait()
        shutil.rmtree(self.scratch, ignore_errors=True)
        with suppress(OSError):
            self.process.stdin.close()


def _stop() -> None:
    if child := vars(_thread).pop("child", None):
        child.stop()


def join(token: str) -> None:
    """Work for the session with this token. No child serves two, since modules may be edited between them."""
    if getattr(_thread, "token", None) != token:
        _stop()
    _thread.token = token


@contextmanager
def session() -> Iterator[str]:
    """Keep one child for all the calls inside. Gives a token with which workers can `join`."""
    if token := getattr(_thread, "token", None):
        yield token
        return
    join(secrets.token_hex(8))
    try:
        yield _thread.token
    finally:
        join("")


def call(function: Callable[..., T], *arguments: Any, timeout: float | None = None) -> T:
    """Call a function in the child. Its exception is raised here."""
    if not hasattr(_thread, "child"):
        _thread.child = _Child()
    try:
        reply = _thread.child.ask((function, arguments), timeout)
    except BaseException:
        _stop()
        raise
    result: T
    result, error = pickle.loads(reply)
    if error:
        raise error
    return result


def serve() -> None:
    """The child's life. It ends when the parent does, even in the middle of a call."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # What users' code reads and prints must stay out of the pipes.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()

    def listen() -> None:
        _relay(incoming, requests)
        shutil.rmtree(os.environ[SCRATCH], ignore_errors=True)
        kill_family(os.getpid())
        os._exit(0)

    (listener := threading.Thread(target=listen, daemon=True)).start()
    while request := requests.get():
        try:
            function, arguments = pickle.loads(request)
            _send(outgoing, (function(*arguments), None))
        except Exception as error:
            error.add_note(traceback.format_exc())
            _send(outgoing, (None, error))
    listener.join()
