"""A data function is called again for the test rows, so it must not draw the population's parameters."""

from collections import Counter
from typing import Any

import numpy as np

from simstudy.draw.batch import Batch
from simstudy.draw.function import making
from simstudy.errors import InputError
from simstudy.plan.mechanism import Mechanism

_ADVICE = (
    "so its test rows could be of another population. Make it under data, below the function: with "
    "per=replicate the test rows share it, and with per=GROUP they get new groups"
)


class _Counting(np.random.Generator):
    """Counts its draws by their name, shape and whole-number arguments."""

    def __init__(self) -> None:
        super().__init__(np.random.SFC64(0))
        self.draws: Counter[tuple[Any, ...]] = Counter()

    def __getattribute__(self, name: str) -> Any:
        found = super().__getattribute__(name)
        if name.startswith("_") or not callable(found):
            return found

        def counted(*arguments: Any, **keywords: Any) -> Any:
            drawn = found(*arguments, **keywords)
            if isinstance(drawn, np.ndarray | np.generic | float | int):
                counts = [each for each in (*arguments, *keywords.values()) if isinstance(each, int)]
                self.draws[name, np.shape(drawn), *counts] += 1
            return drawn

        return counted


def refuse_shared_parameters(one: tuple[Batch, Mechanism], other: tuple[Batch, Mechanism]) -> None:
    """Given the function's inputs at two numbers of rows. What it draws alike at both is not for a row."""
    draws, function = _draws(*one), one[1].process.function
    assert function is not None
    again = _draws(*other)
    if once := [key[0] for key, count in draws.items() if again[key] == count]:
        raise InputError(
            f"{function.place}: {function.label} draws something by rng.{once[0]} whatever the number of "
            f"rows, {_ADVICE}"
        )


def _draws(inputs: Batch, scenario: Mechanism) -> Counter[tuple[Any, ...]]:
    with making(inputs, scenario) as maker:
        if maker.function.is_r or not maker.function.names("rng"):
            raise InputError(
                "with test_data, the data must come from expressions, or from a Python function that "
                "draws with its parameter rng. Otherwise the test rows could be of another population"
            )
        maker.make(0, rng := _Counting())
    return rng.draws
