"""What running a method involves: whose code it runs, and how many replicates it takes at a time."""

from collections.abc import Iterable

from simstudy.draw.seeds import block_size
from simstudy.methods.compose.bootstrap import tile_size
from simstudy.study.plan import BuiltIn, Method, Scenario
from simstudy.usercode import UserFunction


def functions_of(method: Method) -> list[UserFunction]:
    """The user's code that a method or its fallbacks run."""
    found = [
        getattr(link.procedure.model.family, "function", None)
        if isinstance(link.procedure, BuiltIn)
        else link.procedure
        for link in method.chain
    ]
    return [function for function in found if isinstance(function, UserFunction)]


def functions_in(scenario: Scenario, methods: Iterable[str]) -> list[UserFunction]:
    """The user's code that making the data and fitting these methods runs."""
    fitting = [function for name in methods for function in functions_of(scenario.methods[name])]
    return [scenario.process.function, *fitting] if scenario.process.function else fitting


def files_read(scenario: Scenario, methods: Iterable[str]) -> list[tuple[str, str]]:
    """The files that this code uses, each with the hash that it had when the plan was made."""
    return [each for function in functions_in(scenario, methods) for each in function.files.items()]


def runs_user_code(scenario: Scenario) -> bool:
    return bool(functions_in(scenario, scenario.methods))


def has_timeout(method: Method) -> bool:
    return any(link.timeout for link in method.chain)


def one_at_a_time(method: Method) -> bool:
    """Whether the method's time goes on the replicates that are wanted, rather than on their whole block."""
    procedure = method.procedure
    if isinstance(procedure, BuiltIn):
        return procedure.interval == "bootstrap"
    return not procedure.batched


def grain(method: Method, scenario: Scenario) -> int:
    """How many replicates are fitted together, counting from the start of a block."""
    if not one_at_a_time(method):
        return block_size(scenario)
    if isinstance(method.procedure, BuiltIn):
        return min(tile_size(method.procedure, scenario.rows or 100), block_size(scenario))
    return 1
