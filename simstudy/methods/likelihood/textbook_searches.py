"""Two searches for the maximum of a curve, step by step, as a lecture shows them. No fit uses them."""

from collections.abc import Callable, Sequence

import numpy as np

from simstudy.arrays import Array
from simstudy.methods.sample_likelihood import NewtonStep
from simstudy.numerics.rounding import round_values

_ROUNDS, _GRID = 3, 12
_MOST_STEPS = 8
_CLOSE = 1e-4  # of the span: less than a pixel


def grid_search(loglik: Callable[[Array], Array], low: float, high: float) -> list[tuple[Array, Array]]:
    """Each round lays a finer grid between the neighbours of the last round's best value."""
    rounds = []
    for _ in range(_ROUNDS):
        values, step = round_values(low, high, _GRID)
        heights = loglik(values)
        if not (known := np.isfinite(heights)).any():
            break
        rounds.append((values[known], heights[known]))
        best = values[known][heights[known].argmax()]
        low, high = best - 1.001 * step, best + 1.001 * step
    return rounds


def newton_steps(
    derivatives: Callable[[float], Sequence[float]], value: float, low: float, high: float
) -> list[NewtonStep]:
    """Each step goes to the top of the parabola that has the curve's height, slope and curvature.

    A step that would leave the span is halved, and the search stops where the curve is not concave.
    """
    steps = []
    for _ in range(_MOST_STEPS):
        height, slope, curvature = derivatives(value)
        if not (np.isfinite(height + slope) and -np.inf < curvature < 0):
            break
        move = -slope / curvature
        reach = np.sqrt(move**2 - 12 / curvature)  # to where the parabola is 6 below this point
        offsets = move + np.linspace(-reach, reach, 31)
        parabola = height + slope * offsets + curvature * offsets**2 / 2
        steps.append(NewtonStep(value, height, value + offsets, parabola))
        if abs(move) < _CLOSE * (high - low):
            break
        while not low < value + move < high:
            move /= 2
        value += move
    return steps
