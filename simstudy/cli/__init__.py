"""The command line. Each command imports its workflow only when it runs, so that --help is quick."""

import io
import signal
import sys
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

import click

from simstudy.errors import InputError, RunError
from simstudy.memory import collect_rarely
from simstudy.numerics.kernel_cache import NOTICE, on_compiling
from simstudy.version import __version__

_COMMANDS = [
    "run",
    "check",
    "explore",
    "report",
    "replay",
    "verify",
    "fit",
    "summarise",
    "solve",
    "merge",
    "clean",
    "examples",
    "new",
    "schema",
]


class _Terminated(KeyboardInterrupt):
    """SIGTERM, which a batch queue sends at its time limit. It ends a command as tidily as Ctrl-C."""


def _terminate(number: int, frame: object) -> None:
    raise _Terminated


class _Commands(click.Group):
    """Command NAME is `command` in the module of that name."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"simstudy.cli.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        with suppress(ValueError):  # only the main thread hears signals
            ctx.call_on_close(
                partial(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _terminate))
            )
        ctx.with_resource(on_compiling(partial(click.echo, NOTICE, err=True)))
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(error, err=True)
            ctx.exit(2)
        except RunError as error:
            click.echo(error, err=True)
            ctx.exit(1)
        except UnicodeEncodeError as error:
            click.echo(f"{error.object[:200]!a}: this locale cannot spell that. Set PYTHONUTF8=1", err=True)
            ctx.exit(1)
        except BrokenPipeError:
            raise
        except OSError as error:
            click.echo(f"{error.filename or 'simstudy'}: {error.strerror or error}", err=True)
            ctx.exit(1)
        except KeyboardInterrupt as interruption:
            click.echo("\n".join(["Interrupted.", *getattr(interruption, "__notes__", [])]), err=True)
            ctx.exit(143 if isinstance(interruption, _Terminated) else 130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="simstudy")
def main() -> None:
    """Monte Carlo simulation studies from a short YAML file."""
    collect_rarely()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Greek name must not crash a console that cannot show it
            encoding = None if stream.isatty() else "utf-8"  # Windows would redirect in its code page
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
