"""Colours and ranges. The live page shares them, and must not wait for matplotlib."""

import numpy as np

from simstudy.arrays import Array

# Okabe and Ito's colours without the yellow, then Paul Tol's.
_COLOURS = "0072b2 d55e00 009e73 cc79a7 e69f00 56b4e9 332288 882255 999933 117733 aa4499 555555"


def colour(method: int) -> str:
    codes = _COLOURS.split()
    return f"#{codes[method % len(codes)]}"


def limits(*arrays: Array | float, margin: float = 0.07) -> tuple[float, float]:
    """A range that holds all the finite values."""
    values = np.concatenate([np.ravel(array) for array in arrays])
    values = values[abs(values) < 1e300]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    room = (high - low) * margin if high - low > 1e-9 * abs(high) else abs(high) / 10 or 1.0
    return low - room, high + room
