"""Names that code uses only inside a string, which a formula or a query then looks up among its globals."""

import re
from collections.abc import Iterable

# What is called, as np in "np.log(x)", and what follows @, as in data.query("y > @limit").
_LOOKED_UP = re.compile(r"(?<![\w.])(\w++)(?=[\w.]*+\()|@(\w+)")
_LONGEST = 10_000


def mentioned(texts: Iterable[str]) -> set[str]:
    """In a formula, any word may be a global: K in "y ~ bs(x, df=K)"."""
    found: set[str] = set()
    for text in (each for each in texts if len(each) < _LONGEST):
        found.update(re.findall(r"\w+", text) if "~" in text else map("".join, _LOOKED_UP.findall(text)))
    return found
