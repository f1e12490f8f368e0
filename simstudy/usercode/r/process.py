"""An R process that answers requests. They go through a socket, so nothing that R prints can reach them."""

import os
import secrets
import shutil
import socket
import struct
import subprocess
import sys
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any

from simstudy.errors import InputError
from simstudy.usercode.faults import Crash, death
from simstudy.usercode.r.serialize import HEADER, Reader

SCRATCH = "SIMSTUDY_SCRATCH"  # names a folder that is removed even if this process is killed
_POLL = 0.5  # seconds. An endless wait cannot be broken by Ctrl-C on Windows


def find_rscript() -> str:
    """On PATH, in R_HOME, or else the latest where Windows installs it."""
    homes = [Path(home) for home in [os.environ.get("R_HOME")] if home]
    for variable, pattern in (("ProgramFiles", "R/R-*"), ("LOCALAPPDATA", "Programs/R/R-*")):
        if top := os.environ.get(variable):
            homes += sorted(Path(top).glob(pattern), key=_version, reverse=True)
    for folder in (None, *(home / "bin" for home in homes)):
        if found := shutil.which("Rscript", path=folder):
            return found
    raise InputError(
        "this function needs R, and Rscript was not found. Install R from https://cran.r-project.org. "
        "If it is installed, put Rscript's folder on PATH, or set R_HOME"
    )


def _version(home: Path) -> list[int]:
    return [int(part) for part in home.name[2:].split(".") if part.isdigit()]


def _end(process: "subprocess.Popen[bytes]", connection: socket.socket) -> None:
    connection.close()  # at which R quits, and removes its temporary folder
    with suppress(subprocess.TimeoutExpired):
        process.wait(_POLL)
    process.kill()
    process.wait()


class RProcess:
    def __init__(self, folder: Path) -> None:
        token = secrets.token_hex(16)
        with socket.create_server(("127.0.0.1", 0)) as server:
            environment = {**os.environ, "SIMSTUDY_R": f"{server.getsockname()[1]} {token}"}
            if scratch := os.environ.get(SCRATCH):
                Path(scratch).mkdir(mode=0o700, exist_ok=True)
                environment["TMPDIR"] = scratch
            self.process = subprocess.Popen(
                [find_rscript(), str(Path(__file__).with_name("serve.R"))],
                stdin=subprocess.DEVNULL,
                stdout=sys.__stderr__ or subprocess.DEVNULL,
                cwd=folder if folder.is_dir() else None,
                env=environment,
                start_new_session=not scratch,  # out of the reach of Ctrl-C
            )
            server.settimeout(_POLL)
            self.connection = self._accept(server, token.encode())
        self.close = weakref.finalize(self, _end, self.process, self.connection)

    def _accept(self, server: socket.socket, token: bytes) -> socket.socket:
        while self.process.poll() is None:
            with suppress(TimeoutError):
                connection, _ = server.accept()
                connection.settimeout(10 * _POLL)
                if connection.recv(len(token)) == token:  # any program on this machine can connect
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    connection.settimeout(_POLL)
                    return connection
                connection.close()
        raise InputError(f"R did not start: {death(self.process.returncode)}. Try Rscript in a terminal")

    def ask(self, request: bytes) -> Any:
        """Send a serialized value, and read the one that comes back."""
        try:
            unsent = memoryview(struct.pack("<i", len(HEADER) + len(request)) + HEADER + request)
            while unsent:
                with suppress(TimeoutError):
                    unsent = unsent[self.connection.send(unsent) :]
            return Reader(self._receive()).read()
        except BaseException as error:
            self.close()
            if isinstance(error, ConnectionError):
                raise Crash(death(self.process.returncode)) from None
            raise

    def _receive(self) -> bytes:
        data = bytearray()
        while len(data) < 4 or len(data) < 4 + int.from_bytes(data[:4], "little"):
            try:
                more = self.connection.recv(1 << 16)
            except TimeoutError:
                if self.process.poll() is None:
                    continue
                more = b""  # a process that R started holds the socket open
            if not more:
                raise ConnectionError
            data += more
        return bytes(data[4:])
