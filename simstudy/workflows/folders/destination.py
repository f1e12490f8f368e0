"""Which folder results go to, and whether what it holds allows that."""

import re
from pathlib import Path

from simstudy.errors import InputError
from simstudy.store.claim import inspect
from simstudy.store.manifest import Manifest
from simstudy.study.plan import Plan
from simstudy.workflows.folders.paths import recorded_file
from simstudy.workflows.folders.provenance import study_digest
from simstudy.workflows.folders.shards import Shard


def default_folder(plan: Plan, shard: Shard | None = None) -> Path:
    name = plan.name
    if plan.source.file is None:
        words = re.findall("[a-z0-9]+", plan.study.title.lower())[:4] or [name]
        name = "-".join([*words, study_digest(plan)[:8]])
    return Path("results", f"{name}-shard-{shard[0]}-of-{shard[1]}" if shard else name)


def check_folder(folder: Path, shard: Shard | None) -> Manifest | None:
    """The folder's manifest, if any. A folder that holds another kind of results is refused."""
    previous = inspect(folder)
    if previous and not previous.is_simulated:
        raise InputError(f"{folder}: this folder holds estimates made elsewhere. Name another with --out")
    if previous and previous.shard != shard:
        holds = "shard {} of {}".format(*previous.shard) if previous.shard else "a whole study's results"
        raise InputError(f"{folder}: this folder holds {holds}. Name another with --out")
    return previous


def refuse_takeover(folder: Path, previous: Manifest | None, file: Path | None) -> None:
    """A default folder is named after a file's stem, which another file may have too."""
    other = previous and recorded_file(folder, previous)
    if file and other and other.exists() and not (file.exists() and other.samefile(file)):
        raise InputError(
            f"{folder}: this folder holds the results of another file, {other}. "
            f"Name a new folder with --out, or give --out {folder} to replace them"
        )


def drawn_seed(manifest: Manifest, previous: Manifest | None) -> int | None:
    """A folder's drawn seed outlasts runs that have a seed of their own."""
    return previous.drawn_seed if previous and manifest.drawn_seed is None else manifest.drawn_seed
