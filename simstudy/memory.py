"""Settings of a process's memory management that save time."""

import atexit
import gc
from functools import cache


def collect_rarely() -> None:
    """For our own processes. A full collection walks all that the libraries define, as does the one at exit.

    Together they would be a sixth of a short run.
    """
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    atexit.register(gc.freeze)


@cache
def keep_freed_memory() -> None:
    """After freeing one large array, glibc stops handing NumPy's temporaries back to the system."""
    import numpy as np  # which --help does not need

    np.empty(30 * 2**20, np.uint8)
