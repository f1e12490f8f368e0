"""A measure as the planner of a trial needs it: over all trials, not only those that can be analysed."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from simstudy.measures.averages import NOTHING, Measured
from simstudy.measures.delta import Evaluation, fields_of
from simstudy.measures.questions import Questions
from simstudy.measures.rows import Cell, Chunk, Replicates
from simstudy.measures.sample import Columns, Sample, in_passes
from simstudy.measures.stopping import cautious_mcse
from simstudy.measures.summary import measure_cells

# A mean width, say, does not exist once any trial has none. But some rare failure is always possible, and one
# that a planner would hardly meet in a lifetime of trials is no reason to withhold the answer.
_MOST_LACKING = 0.001


class Planned(NamedTuple):
    """`lacking` is the share of replicates that could not give the measure: failed, infinite or open ones.

    The value `holds` if it speaks for all trials even so.
    """

    value: float
    mcse: float
    lacking: float
    holds: bool


def planned(replicates: Replicates, cell: Cell, name: str, questions: Questions) -> Planned:
    """A rate is a share of all trials: one that cannot be analysed neither rejects nor covers.

    Any other measure has no value to put in such a trial's place, so it holds only if there are hardly any.
    """
    cells = [each for each in replicates.cells if each[0] == cell[0] and cell[1] in ("", each[1])]
    measured = measure_cells(replace(replicates, cells=cells), replace(questions, only=[name]))
    found = measured.get(cell, {}).get(name, NOTHING)
    given = found.used / replicates.size
    if not given or not math.isfinite(found.value):
        return Planned(math.nan, math.nan, 1 - given, False)
    if questions.is_rate(name):
        mcse = math.hypot(given * found.mcse, found.value * math.sqrt(given * (1 - given) / replicates.size))
        rate = Measured(given * found.value, mcse, replicates.size)
        return Planned(rate.value, mcse or cautious_mcse(rate), 1 - given, True)
    lacking = _own_lacking(replicates, cell, name, questions) if name in questions.own else 1 - given
    return Planned(found.value, found.mcse, lacking, round(lacking, 12) <= _MOST_LACKING)


def _own_lacking(replicates: Replicates, cell: Cell, name: str, questions: Questions) -> float:
    measure = questions.own[name]

    def view(chunk: Chunk) -> Columns:
        return {key: values[None] for key, values in fields_of(measure, [cell], chunk).items()}

    sample = Sample(view, next(replicates.chunks()), replicates.size, questions.level)
    count = partial(Sample.count, event=Evaluation(measure, replicates.values).lacks_result)
    (answers,) = in_passes([(sample, {name: count})], replicates.chunks)
    return float(answers[name].item() / replicates.size)
