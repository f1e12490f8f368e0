"""A plan's rule for its number of replicates."""

from simstudy.errors import InputError, unknown
from simstudy.measures.questions import Questions
from simstudy.measures.stopping import StoppingRule
from simstudy.study.plan import Plan
from simstudy.study.schema import Precision


def stopping_rule(plan: Plan) -> StoppingRule:
    """A fixed number is a rule with no targets."""
    study = plan.study
    questions = Questions.of(study.level, study.outcomes, study.measures)
    if not isinstance(study.replicates, Precision):
        return StoppingRule(study.replicates, {}, questions)
    for name in study.replicates.mcse:
        if name not in questions.names:
            place = plan.source.place("replicates", "mcse", name)
            raise InputError(f"{place}: {unknown('measure', name, questions.names)}")
    return StoppingRule(study.replicates.max, study.replicates.mcse, questions)
