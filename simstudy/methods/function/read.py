"""The keys of a method that is a user's function."""

from simstudy.methods.function.from_statsmodels import OFFERED
from simstudy.methods.function.procedure import FunctionMethod
from simstudy.methods.kind import Kind
from simstudy.methods.options import Options
from simstudy.usercode import find_function


def _read(options: Options) -> FunctionMethod | None:
    with options.problems.noting(options.place("function")):
        function = find_function(options.get("function"), options.context.source.folder)
        # Without test data, a parameter `test` may have a default or be a factor's.
        given = options.context.has_test_rows or (options.context.simulating and function.needs("test"))
        takes_test = given and function.names("test", 1) and "test" not in options.context.values
        function.check_call([*options.context.values, *OFFERED, *["test"] * takes_test], "the data")
        return FunctionMethod(function, tuple(options.context.estimands), options.place(), takes_test)
    return None


FUNCTION = Kind("a method with a function", "function", _read)
