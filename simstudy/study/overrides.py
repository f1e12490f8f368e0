"""Options and `--set`, which replace parts of a study as it was written."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from simstudy.errors import InputError, unknown
from simstudy.plan.source import Source


def overridden(source: Source, options: Mapping[str, Any], settings: Mapping[str, Any]) -> Source:
    document = {**source.document, **{key: value for key, value in options.items() if value is not None}}
    given = dict(source.options)
    given |= {(key,): f"--{key}" for key, value in options.items() if value is not None}
    for name, value in settings.items():
        sections = {
            key: part for key in ("factors", "constants") if isinstance(part := document.get(key), Mapping)
        }
        listed = document.get("scenarios")
        entries = (
            [entry for entry in listed if isinstance(entry, Mapping)] if isinstance(listed, list) else []
        )
        if owner := next((key for key, part in sections.items() if name in part), None):
            document[owner] = {**sections[owner], name: value}
            given[owner, name] = f"--set {name}"
        elif any(name in entry for entry in entries):
            changed = [{**entry, name: value} for entry in entries]
            document["scenarios"] = [entry for i, entry in enumerate(changed) if entry not in changed[:i]]
            given |= {("scenarios", i, name): f"--set {name}" for i in range(len(changed))}
        else:
            choices = [each for part in (*sections.values(), *entries) for each in part]
            raise InputError(f"--set {name}: {unknown('factor', name, dict.fromkeys(choices))}")
    return replace(source, document=document, options=given)
