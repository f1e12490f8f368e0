"""The keys of a method that is a user's function."""

from simstudy.methods.function.from_statsmodels import OFFERED
from simstudy.methods.function.procedure import FunctionMethod
from simstudy.methods.kind import Kind
from simstudy.methods.options import Options
from simstudy.usercode import find_function


def _read(options: Options) -> FunctionMethod | None:
    with options.problems.noting(options.place("function")):
        function = find_function(options.get("function"), options.context.source.folder)
        function.check_call([*options.context.values, *OFFERED], "the data")
        return FunctionMethod(function, tuple(options.context.estimands), options.place())
    return None


FUNCTION = Kind("a method with a function", "function", _read)
