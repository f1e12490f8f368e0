"""stale.json: the work in a folder that must not be used again, although its key is still wanted.

It lists keys by the name of their piece. The pieces stay as they are, so that finished results can be read
until their successors are whole.
"""

import json
from pathlib import Path

from simstudy.store.atomic import write_atomically
from simstudy.store.manifest import DamagedError

STALE = "stale.json"
Stale = dict[str, list[str]]


def read_stale(folder: Path) -> Stale:
    try:
        return dict(json.loads((folder / STALE).read_bytes()))
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError):
        raise DamagedError(f"{folder / STALE}: this is damaged. Delete it, and run with --fresh") from None


def write_stale(folder: Path, stale: Stale) -> None:
    if stale:
        write_atomically(folder / STALE, json.dumps(stale).encode())
    else:
        (folder / STALE).unlink(missing_ok=True)
