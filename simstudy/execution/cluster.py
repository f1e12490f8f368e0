"""joblib's dask backend, made to report a lost task or scheduler instead of waiting for ever."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from joblib._dask import DaskDistributedBackend

from simstudy.errors import InputError, RunError
from simstudy.execution.progress import Display
from simstudy.execution.sandbox import Lost


class Cluster(DaskDistributedBackend):  # type: ignore[misc]
    def threads(self) -> int:
        with suppress(OSError):
            if self.client.status == "running":
                return int(sum(self.client.nthreads().values()))
        # Or else dask logs the tracebacks of its attempts to reconnect.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        raise RunError("the connection to the dask scheduler was lost")

    def effective_n_jobs(self, n_jobs: int) -> int:
        # Not the cluster's size: with one thread joblib would work here instead, and with none it would stop.
        return n_jobs

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Future[Any]:
        future: Future[Any] = super().submit(func, callback)
        # joblib calls back only with a result, and not when dask gives a task up.
        future.add_done_callback(lambda done: callback(done.exception()) if done.exception() else None)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if isinstance(out, BaseException):
            raise Lost(str(out))
        return super().retrieve_result_callback(out)


@contextmanager
def connect(address: str, display: Display) -> Iterator[Cluster]:
    try:
        from distributed import Client
        from distributed.comm.addressing import get_address_host_port
    except ImportError:
        raise InputError('the dask backend is not installed. Install "simstudy[dask]"') from None
    try:
        get_address_host_port(address)  # a client that fails on this takes 20 s to close
        client = Client(address, set_as_default=False, timeout=10)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise InputError(f'"{address}" is not the address of a dask scheduler: {error}') from None
    except OSError:
        raise RunError(f"no dask scheduler answers at {address}") from None
    with client:
        cluster = Cluster(client=client)
        if not cluster.threads():
            display.say("Waiting for the cluster's first worker.")
        yield cluster
