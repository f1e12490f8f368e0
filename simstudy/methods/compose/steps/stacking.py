"""What fitting the steps adds to each row's influence on an estimate.

Stacked estimating equations are block triangular (Stefanski and Boos 2002). So the influence by way of the
steps is a sum over their parameters: the row's influence on the parameter, with earlier steps taken as known,
times the slope of the estimate in that parameter, with later steps done again. The slope is a central
difference, so it needs nothing of the method but its estimates.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from simstudy.arrays import Array
from simstudy.draw.batch import Batch
from simstudy.expressions import Call
from simstudy.inference.averaging import carried
from simstudy.methods.averaged_inputs import through_averages
from simstudy.methods.compose.steps.chain import Chain, FitStep, Nudge


def through_steps(chain: Chain, estimates: Callable[[Chain], Array]) -> Array:
    """(E|1, B|1, n|1) influences on the (E, B) `estimates` that follow from a chain."""

    def nudged(name: str, parameter: int | Call, by: Array) -> Array:
        return estimates(chain.nudged(Nudge(name, parameter, by)))

    def refitted(name: str, batch: Batch) -> Array:
        return estimates(chain.refitted(name, batch))

    total = np.zeros((1, 1, 1))
    for name, parameter, influence in _parameters(chain):
        total = total + carried(influence, partial(nudged, name, parameter))
    for name, step in chain.steps.items():
        if isinstance(step, FitStep):
            total = total + through_averages(
                step.model.inputs, chain.fits[name].batch, partial(refitted, name)
            )
    return total


def _parameters(chain: Chain) -> Iterator[tuple[str, int | Call, Array]]:
    """Each that anything reads, with its step and the rows' (B, n) influences on it."""
    for name, fitted in chain.fits.items():
        width = fitted.theta.shape[1]
        influences = fitted.sandwich("stacked", []).influence(np.eye(width)[None])
        read = [
            value.array.gradient.any(axis=(0, 1))
            for reference, value in chain.predictions.items()
            if reference.step == name
        ]
        for position in range(width):
            if any(moves[position] for moves in read):
                yield name, position, influences[:, position]
    for name, averages in chain.averages.items():
        for call, influence in averages.influences(chain.batch.scope.weights):
            yield name, call, influence
