"""The live page's server. It listens on 127.0.0.1, and answers only its own pages.

A study can run Python, so another site must not be able to reach it through the user's browser: not by a
request of its own (Origin), and not by pointing a name of its own at this address (Host).
"""

import asyncio
import html
import json
import queue
import threading
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import Any, Self

from pydantic import ValidationError
from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application, HTTPError, RequestHandler

from simstudy.errors import InputError, RunError
from simstudy.execution import sandbox
from simstudy.explore.classroom import Classroom
from simstudy.explore.page import study_page
from simstudy.explore.requests import Ask

_ADDRESS = "127.0.0.1"
_USUAL_PORT = 8765  # so that a link on a slide works again next week
_MOST_BYTES = 2_000_000  # of a request


class _Worker:
    """One thread does all the computing, since the limit on BLAS threads and the sandbox are not shared."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None] = queue.SimpleQueue()
        self.thread = threading.Thread(target=self._work, daemon=True)
        self.thread.start()

    def _work(self) -> None:
        with sandbox.session():
            while job := self._jobs.get():
                function, future = job
                if future.set_running_or_notify_cancel():
                    try:
                        future.set_result(function())
                    except Exception as error:
                        future.set_exception(error)

    def submit(self, function: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((function, future))
        return future

    def stop(self) -> None:
        self._jobs.put(None)


class _Handler(RequestHandler):
    def initialize(self, page: "LivePage") -> None:
        self.page = page

    def prepare(self) -> None:
        headers, host = self.request.headers, self.request.headers.get("Host")
        foreign = headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if (
            host not in (f"{_ADDRESS}:{self.page.port}", f"localhost:{self.page.port}")
            or headers.get("Origin", f"http://{host}") != f"http://{host}"
            or (foreign and headers.get("Sec-Fetch-Mode") != "navigate")
        ):
            raise HTTPError(403)
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("Cache-Control", "no-store")
        if not self.page.framed:
            self.set_header("Content-Security-Policy", "frame-ancestors 'none'")

    def compute_etag(self) -> None:
        return None

    async def get(self, name: str) -> None:
        if not name and self.page.menu:
            self.write(self.page.menu)
            return
        try:
            self.write(
                await self._computed(
                    name, lambda classroom: study_page(classroom.about(), has_menu=bool(self.page.menu))
                )
            )
        except (InputError, RunError) as error:
            self.write(f"<!doctype html><title>simstudy</title><pre>{html.escape(str(error))}</pre>")

    async def post(self, name: str) -> None:
        if self.request.headers.get("Content-Type") != "application/json":  # which a form cannot send
            raise HTTPError(415)
        try:
            answer = await self._computed(name, Ask.model_validate_json(self.request.body).answer)
        except ValidationError as error:
            first = error.errors()[0]
            answer = {"error": f"{'.'.join(map(str, first['loc'])) or 'request'}: {first['msg']}"}
        except (InputError, RunError) as error:
            answer = {"error": str(error)}
        except HTTPError:
            raise
        except Exception as error:  # the class goes on, and the terminal has what to report
            traceback.print_exc()
            answer = {"error": f"This could not be computed ({type(error).__name__}). The terminal has more"}
        self.set_header("Content-Type", "application/json")
        self.write(json.dumps(answer, allow_nan=False, separators=(",", ":")))

    async def _computed(self, name: str, work: Callable[[Classroom], Any]) -> Any:
        if name not in self.page.classrooms:
            raise HTTPError(404)
        return await asyncio.wrap_future(self.page.worker.submit(lambda: work(self.page.classrooms[name]())))


class LivePage:
    """A running page at `url`, until `close`. A notebook shows it in a frame.

    Each of the `classrooms` is opened when its address is first asked for. One named "" is the front page,
    and otherwise the `menu` is. A page that may be `framed` should have a name that others cannot guess.
    """

    def __init__(
        self,
        classrooms: Mapping[str, Callable[[], Classroom]],
        *,
        menu: str = "",
        port: int | None = None,
        framed: bool = False,
    ) -> None:
        self.classrooms = {name: cache(each) for name, each in classrooms.items()}
        self.menu, self.framed, sockets = menu, framed, None
        with suppress(OSError):
            sockets = bind_sockets(_USUAL_PORT if port is None else port, _ADDRESS)
        if sockets is None and port is not None:
            raise InputError(f"port {port} is taken, or is not allowed. Choose another")
        sockets = sockets or bind_sockets(0, _ADDRESS)
        self.port: int = sockets[0].getsockname()[1]
        self.url = f"http://{_ADDRESS}:{self.port}/{'' if menu else next(iter(classrooms))}"
        self.worker = _Worker()
        self._closing: Future[None] = Future()

        async def serve() -> None:
            application = Application([(r"/([^/]*)", _Handler, {"page": self})], log_function=lambda _: None)
            server = HTTPServer(application, max_body_size=_MOST_BYTES)
            server.add_sockets(sockets)
            await asyncio.wrap_future(self._closing)
            server.stop()
            await server.close_all_connections()

        self._thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        """Serve until Ctrl-C."""
        while self._thread.is_alive():
            self._thread.join(0.5)  # never an endless wait, which Ctrl-C cannot break on Windows

    def close(self) -> None:
        if not self._closing.done():
            self._closing.set_result(None)
            self.worker.stop()
            self._thread.join()
            self.worker.thread.join(1)  # unless it is in the middle of a slow fit

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"The page is at {self.url}"

    def _repr_html_(self) -> str:
        """A notebook's cell is narrow enough to get a phone's layout, so the projector's is scaled to fit."""
        fit = "new ResizeObserver(([box]) => (this.style.scale = box.contentRect.width / 1280))"
        return (
            '<div style="aspect-ratio: 16 / 9; position: relative; overflow: hidden">'
            f'<iframe src="{self.url}" title="simstudy" allow="fullscreen" '
            f'onload="{fit}.observe(this.parentNode)" '
            'style="position: absolute; width: 1280px; height: 720px; border: 0; transform-origin: 0 0">'
            f'</iframe></div><a href="{self.url}" target="_blank">Open in a tab of its own</a>'
        )
