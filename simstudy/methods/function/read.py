"""The keys of a method that is a user's function."""

from simstudy.errors import unknown
from simstudy.methods.function.from_statsmodels import OFFERED
from simstudy.methods.function.procedure import FunctionMethod
from simstudy.methods.kind import Kind
from simstudy.methods.options import Options
from simstudy.usercode import find_function


def _read(options: Options) -> FunctionMethod | None:
    context, args = options.context, dict(sorted(options.get("args", {}).items()))
    options.get("returns")  # which gives rows once the function has been tried
    with options.problems.noting(options.place("function")):
        function = find_function(options.get("function"), context.source.folder)
        for name in args:
            if name in (*context.values, *OFFERED):
                cause = f"{name} is filled in already, as a factor, a constant or one of {', '.join(OFFERED)}"
                options.problems.add(options.place("args", name), cause)
            elif not function.takes([name], 1):
                cause = unknown("parameter", name, list(function.parameters)[1:])
                options.problems.add(options.place("args", name), f"{function.label}: {cause}")
        # Without test data, a parameter `test` may have a default or be a factor's.
        given = context.has_test_rows or (context.simulating and function.needs("test"))
        takes_test = given and function.names("test", 1) and "test" not in (*context.values, *args)
        function.check_call([*context.values, *OFFERED, *args, *(["test"] if takes_test else [])], "the data")
        return FunctionMethod(function, tuple(context.estimands), options.place(), takes_test, args)
    return None


FUNCTION = Kind("a method with a function", "function", _read)
