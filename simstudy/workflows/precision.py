"""A plan's rule for its number of replicates."""

from collections.abc import Iterable

from simstudy.errors import InputError, unknown
from simstudy.measures.rows import Replicates, Rows
from simstudy.measures.stopping import StoppingRule
from simstudy.measures.summary import Questions
from simstudy.study.plan import Plan
from simstudy.study.schema import Precision


def stopping_rule(plan: Plan) -> StoppingRule:
    """A fixed number is a rule with no targets."""
    study = plan.study
    questions = Questions(study.level)
    if not isinstance(study.replicates, Precision):
        return StoppingRule(study.replicates, {}, questions)
    for name in study.replicates.mcse:
        if name not in questions.names:
            place = plan.source.place("replicates", "mcse", name)
            raise InputError(f"{place}: {unknown('measure', name, questions.names)}")
    return StoppingRule(study.replicates.max, study.replicates.mcse, questions)


check_targets = stopping_rule


def fewest(rule: int | Precision) -> int:
    return min(200, rule.max) if isinstance(rule, Precision) else rule


def most(rule: int | Precision) -> int:
    return rule.max if isinstance(rule, Precision) else rule


def replicates_needed(rule: Precision, cells: Iterable[Rows], count: int, level: float) -> dict[str, float]:
    named = {("", str(position)): rows for position, rows in enumerate(cells)}
    return StoppingRule(rule.max, rule.mcse, Questions(level)).needed(Replicates.of(named))
