"""Content keys: short hashes that are the same on every machine."""

import hashlib
import json


def key(*parts: object) -> str:
    """Hash JSON-like values into 32 hex digits. Anything else counts by its repr."""
    text = json.dumps(parts, sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:32]
