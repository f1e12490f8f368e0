"""The key `steps`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from simstudy.expressions import Call, Expression, FitReference, Literal, Name, Node, names, walk
from simstudy.expressions.evaluate import is_average, is_basis, is_reduction, is_step_function
from simstudy.expressions.nodes import step_references, written_out
from simstudy.keys import spelling
from simstudy.methods.averaged_inputs import (
    across_clusters,
    has_no_equation,
    why_inputs_cannot_stack,
)
from simstudy.methods.compose.steps.chain import FitStep, Step, expressions_of, steps_read
from simstudy.methods.compose.steps.procedure import Steps
from simstudy.methods.compose.subset import Subset
from simstudy.methods.compose.wrapper import Reader
from simstudy.methods.labels import per_of
from simstudy.methods.model import ModelProcedure
from simstudy.methods.options import Options, as_choice
from simstudy.methods.protocol import Procedure

_OF_METHODS = ("estimates", "tests", "se", "df", "interval", "test", "steps", "impute", "fallback", "timeout")
_UNUSED = "nothing uses this step"
_SMOOTH = ("cumsum", "sum", "mean", "var", "sd")
_INSTEAD = "Use se: bootstrap, which redoes it all; or hc0 or cr0(COLUMN), which take that as known"
_AVERAGE_VARIES = (
    "this se would take the average in the step {} as known. Write it in the estimate itself, or use "
    "se: stacked, stacked(COLUMN) or bootstrap"
)
_NOT_REDONE = (
    "the step {0} is made from {1}, but would not change where a prediction sets {1}. Write it in the "
    "formula instead, inside I(); or set it too, with {0}={0} if it is to stay as observed"
)
_NOT_PREDICTED_AGAIN = (
    "{0}.fit.{1} in the formula depends on {2}, but would not change where a prediction sets {2}. Make it a "
    "step, such as q: {0}.fit.{1}, and set that too, as in q={0}.fit.{1}({2}=1)"
)
_NO_JOINT_TEST = (
    "a nested test has no stacked covariance. Give the coefficient under estimates, which tests it; "
    "or state se: hc0 or cr0(COLUMN), which take the steps and averages as known"
)


def read_steps(options: Options, read_inner: Reader, read_kind: Reader) -> Procedure | None:
    if not (written := options.take("steps")):
        if isinstance(inner := read_inner(options), ModelProcedure) and _is_stacked(inner):
            _check_stacking(options, Steps(inner, {}, True))
        return inner
    contexts, steps = {}, dict[str, Step | None]()
    for name, item in written.items():
        contexts[name] = context = replace(options.context, later=list(written))
        if not name.isidentifier() or name in (context.known or context.values):
            options.problems.add(
                options.place("steps", name), "a step needs a plain name that nothing else has"
            )
        if isinstance(item, Mapping):
            options.context, steps[name] = replace(context, fits=[*context.fits, name]), None
        else:
            steps[name] = options.expressions({name: item}, "steps").get(name)
            context.check(*filter(None, [steps[name]]))  # type: ignore[arg-type]
            options.context = replace(
                context, columns=None if context.columns is None else [*context.columns, name]
            )
    options.after_steps = bool(options.context.fits)
    faults = len(options.problems.messages)
    if (inner := read_inner(options)) is None:
        return None
    # From the last, so that each fit knows what is read of it.
    readers = list(inner.expressions)
    for name in reversed(written):
        if isinstance(written[name], Mapping):
            own = Options(
                (*options.path, "steps", name),
                dict(written[name]),
                replace(contexts[name], simulating=False, outcomes=()),
                inferring=False,
            )
            steps[name] = _read_fit(own, _wanted(name, readers, written), read_kind)
        if (step := steps[name]) is None:
            return None
        readers += expressions_of(step)
    stacked = _is_stacked(inner.inner if isinstance(inner, Subset) else inner)
    method = Steps(inner, {name: step for name, step in steps.items() if step}, stacked)
    if len(options.problems.messages) == faults:  # a refused key may be what reads a step
        _check_use(options, method)
    return method


def _is_stacked(core: Procedure) -> bool:
    return (
        isinstance(core, ModelProcedure)
        and core.inference.is_stacked
        and bool(core.estimates or core.inference.tests)
    )


def _wanted(step: str, readers: Sequence[Expression], steps: Collection[str]) -> dict[str, Expression]:
    """The average of each thing that is read of a step's fit, over the rows that have it."""
    found = {}
    for reader in readers:
        for reference in (each for each in step_references([reader]) if each.step == step):
            settings = tuple(
                pair for pair in reference.covariates if steps_read([Expression(pair[1])]).isdisjoint(steps)
            )
            own = replace(reference, step="", covariates=settings)
            term = Call("where", (Call("is_missing", (own,)), Literal(0.0), own))
            found[spelling(own)] = Expression(
                Call("mean", (term,)), f"{step}.{own.prefix}.{own.name}", reader.place
            )
    return found


def _read_fit(options: Options, wanted: dict[str, Expression], read_kind: Reader) -> FitStep | None:
    for key in _OF_METHODS:
        if options.take(key) is not None:
            options.refuse(key, f"a step is only fitted, so {key} belongs to the method itself")
    if not wanted or "formula" not in options:
        options.problems.add(
            options.place(), "a step is a column, or a model with a formula" if wanted else _UNUSED
        )
        return None
    subset = options.expression("subset")
    options.context.check(*filter(None, [subset]))
    options.given["estimates"] = wanted
    if not isinstance(model := read_kind(options), ModelProcedure):
        if model:
            options.problems.add(options.place(), "this fits no model, so it cannot be a step")
        return None
    return FitStep(
        replace(model, inference=replace(model.inference.estimates_alone(tuple(wanted)), after_steps=True)),
        subset,
    )


def _check_use(options: Options, method: Steps) -> None:
    read = steps_read(method.expressions)
    for name, step in method.steps.items():
        if name not in read and not (method.open_ended and isinstance(step, Expression)):
            options.problems.add(options.place("steps", name), _UNUSED)
    _check_settings(options, method)
    if method.stacked:
        _check_stacking(options, method)
    elif (averaged := _average_taken_as_known(method)) and not options.resampled:
        stated = "se" in options and "se" not in options.defaulted
        if not stated or as_choice(str(options.given["se"])).startswith("cluster"):
            options.problems.add(options.place("se"), _AVERAGE_VARIES.format(averaged))


def _check_settings(options: Options, method: Steps) -> None:
    """A prediction at `a=1` leaves a step such as `a*x` as it was, which may or may not be meant."""
    for reader in method.expressions:
        for reference in (node for node in walk(reader.root) if isinstance(node, FitReference)):
            fit, settings = method.steps.get(reference.step), dict(reference.covariates)
            model = fit.model if isinstance(fit, FitStep) else method.inner
            for node in (node for each in _predicts_from(model) for node in walk(each)):
                if advice := _left_behind(node, settings, method.steps):
                    options.problems.add(reader.place, advice)
                    return


def _left_behind(node: Node, settings: Collection[str], steps: Mapping[str, Step]) -> str | None:
    if moved := min(set(_in_own_row(node, steps)).intersection(settings), default=None):
        if isinstance(node, FitReference):
            return _NOT_PREDICTED_AGAIN.format(node.step, node.name, moved)
        if isinstance(node, Name) and node.name not in settings:
            return _NOT_REDONE.format(node.name, moved)
    return None


def _in_own_row(node: Node, steps: Mapping[str, Step]) -> Iterator[str]:
    """The names that it reads, itself or by way of steps, but for those in statistics of many rows."""
    if isinstance(node, Name):
        yield node.name
        if isinstance(step := steps.get(node.name), Expression):
            yield from _in_own_row(step.root, steps)
    elif isinstance(node, Call) and not is_reduction(node):
        for child in (*node.arguments, *dict(node.keywords).values()):
            yield from _in_own_row(child, steps)
    elif isinstance(node, FitReference) and node.prefix == "fit":
        fit, settings = steps[node.step], dict(node.covariates)
        assert isinstance(fit, FitStep)
        for each in _predicts_from(fit.model):
            yield from _in_own_row(written_out(each, settings), steps)


def _predicts_from(model: Procedure) -> list[Node]:
    offsets = [each.root for formula in model.formulas for each in formula.offsets]
    return [*(each.expression.root for each in model.covariates), *offsets]


def _average_taken_as_known(method: Steps) -> str | None:
    """A step that averages the rows, if an estimate with a standard error depends on it."""
    read = set(names(*(each for name, each in method.estimates.items() if name not in method.without_se)))
    for name, step in reversed([*method.steps.items()]):
        if name in read and isinstance(step, Expression):
            if any(map(is_average, walk(step.root))):
                return name
            read.update(names(step))
    return None


def _check_stacking(options: Options, method: Steps) -> None:
    if cause := _cannot_stack(method):
        options.problems.add(
            options.place("se"), f"there is no stacked standard error, since {cause}. {_INSTEAD}"
        )
    elif "tests" in options and (options.after_steps or _averages_anything(method)):
        options.problems.add(options.place("tests"), _NO_JOINT_TEST)


def _averages_anything(method: Steps) -> bool:
    """Outside its estimates."""
    made = (each for each in method.expressions if each not in method.estimates.values())
    return any(is_average(node) for each in made for node in walk(each.root))


def _cannot_stack(method: Steps) -> str | None:
    """The estimate must be a smooth function of the steps' parameters, on which each row has an influence."""
    if isinstance(method.inner, Subset):
        return "the subset depends on a step"
    estimated: set[str] = set()
    clusters = [unit.root for unit in method.inner.units]
    for name, step in method.steps.items():
        if isinstance(step, FitStep):
            if step.model.units or not step.model.inference.can_stack:
                return f"the step {name} is no likelihood of independent rows"
            if step.subset and estimated & steps_read([step.subset]):
                return f"the subset of the step {name} depends on an earlier fit"
            estimated.add(name)
            continue
        statistics = [*across_clusters(step.root, clusters)]
        if call := next((each for each in statistics if not is_average(each)), None):
            return f"the step {name} {has_no_equation(call)}"
        if clusters and ("n" in names(step) or any(each.function == "sum" for each in statistics)):
            return f"the step {name} grows with the clusters' sizes, as mean() would not"
        if statistics or estimated & steps_read([step]):
            estimated.add(name)
    scores = [each for part in method.walk() for each in part.scores]
    for each in (each for each in method.expressions if each not in scores):
        nodes = (node for node in walk(each.root) if _jumps(node, clusters))
        if any(estimated & steps_read([Expression(node)]) for node in nodes):
            return f'"{each.text}" jumps as the fit of a step changes'
    models = (part.point_estimator(()) for part in method.walk() if isinstance(part, ModelProcedure))
    columns = (step for step in method.steps.values() if isinstance(step, Expression))
    return why_inputs_cannot_stack([*columns, *(each for model in models for each in model.inputs)], clusters)


def _jumps(node: Node, clusters: Sequence[Node]) -> bool:
    if isinstance(node, Call) and node.function in _SMOOTH and [per_of(node)] == clusters:
        return False
    return is_step_function(node) or (is_reduction(node) and not (is_average(node) or is_basis(node)))
