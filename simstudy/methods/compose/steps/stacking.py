"""What fitting the steps adds to each row's influence on an estimate.

Stacked estimating equations are block triangular (Stefanski and Boos 2002). So the influence by way of the
steps is a sum over their parameters: the row's influence on the parameter, with earlier steps taken as known,
times the slope of the estimate in that parameter, with later steps done again. The slope is a central
difference, so it needs nothing of the method but its estimates.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from simstudy.arrays import Array
from simstudy.expressions import Call
from simstudy.inference.averaging import STEP, influence_on
from simstudy.methods.compose.steps.chain import Chain, Nudge, Step
from simstudy.numerics.linear_algebra import dot


def through_steps(chain: Chain, steps: Mapping[str, Step], estimates: Callable[[Chain], Array]) -> Array:
    """(E|1, B|1, n|1) influences on the (E, B) `estimates` that follow from a chain."""
    total = np.zeros((1, 1, 1))
    for step, parameter, influence in _parameters(chain):
        by = STEP * np.sqrt(dot(influence, influence))[:, None]
        up, down = (estimates(chain.nudged(steps, Nudge(step, parameter, move))) for move in (by, -by))
        slope = np.where(by[:, 0] > 0, (up - down) / (2 * by[:, 0]), 0)
        total = total + slope[:, :, None] * influence
    return total


def _parameters(chain: Chain) -> Iterator[tuple[str, int | Call, Array]]:
    """Each that anything reads, with its step and the rows' (B, n) influences on it."""
    for name, fitted in chain.fits.items():
        sandwich, width = fitted.sandwich("stacked", []), fitted.theta.shape[1]
        read = [
            value.array.gradient.any(axis=(0, 1))
            for reference, value in chain.predictions.items()
            if reference.step == name
        ]
        for position in range(width):
            if any(moves[position] for moves in read):
                yield name, position, sandwich.influence(np.eye(width)[None, position])
    for name, averages in chain.averages.items():
        for call, (argument, _) in averages.seen.items():
            if argument.column and not argument.rank:
                yield (
                    name,
                    call,
                    np.nan_to_num(influence_on(call.function, argument, chain.batch.scope.weights)),
                )
