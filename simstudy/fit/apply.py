"""Any method on a batch."""

from simstudy.draw.batch import Batch
from simstudy.fit.builtin import Request, fit_builtin
from simstudy.outcome import Outcome
from simstudy.study.plan import BuiltIn, Method


def apply_method(method: Method, batch: Batch, request: Request) -> Outcome:
    """The results for the whole batch, of which those at `request.wanted` are complete."""
    assert isinstance(method.procedure, BuiltIn)
    return fit_builtin(method.procedure, batch, request)
