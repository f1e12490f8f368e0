"""What a method asks of its fit: estimates, and the kinds of standard error, interval and test."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from simstudy.design.formula import Formula
from simstudy.expressions import Call, Expression, FitReference, Literal, Name, Node, own_references, walk
from simstudy.expressions.evaluate import has_reduction, is_average, is_reduction, is_step_function
from simstudy.inference.scale import OWN_SCALE, Scale, log_scale_of
from simstudy.keys import Identity

USUAL_DF = "usual"


@dataclass(frozen=True)
class Inference:
    """`se` has no brackets: what stood in them is `clusters`.

    `df` is None for normal quantiles. Otherwise it is an expression, "residual", a rule of the model's own,
    or USUAL_DF for those of the standard error: the residual's, or the clusters less one.
    `tests` are nested formulas, and `nested_test` is their kind. `given` are the names that the model
    conditions on, with the factors and constants. The fit may come `after_steps`. `scores` get no inference.
    A fit that has estimating equations by row `can_stack` them with those of later steps.
    With `own_scale`, even a ratio's Wald interval is the estimate ± a multiple of its standard error.
    If it is `resampled`, the bootstrap will replace its standard errors.
    """

    estimates: Mapping[str, Expression]
    se: str = "model"
    clusters: tuple[Expression, ...] = ()
    interval: str = "wald"
    df: str | Expression | None = None
    test: str = "wald"
    tests: Mapping[str, Formula] = field(default_factory=dict)
    nested_test: str = "wald"
    given: frozenset[str] = frozenset()
    after_steps: bool = False
    scores: Mapping[str, Expression] = field(default_factory=dict)
    can_stack: bool = False
    own_scale: bool = False
    resampled: bool = False

    @property
    def identity(self) -> Identity:
        plain = Identity("Inference", estimates=self.estimates, se=self.se, clusters=self.clusters)
        return plain.plus(
            interval=self.interval,
            df=self.df,
            test=self.test,
            tests=self.tests,
            nested_test=self.nested_test,
            scores=self.scores or None,
            own_scale=self.own_scale or None,
        )

    @property
    def estimands(self) -> tuple[str, ...]:
        return (*self.estimates, *self.tests, *self.scores)

    @property
    def expressions(self) -> list[Expression]:
        return [
            *self.estimates.values(),
            *self.scores.values(),
            *self.clusters,
            *([self.df] if isinstance(self.df, Expression) else []),
        ]

    @property
    def is_robust(self) -> bool:
        return self.se not in ("model", "none")

    @property
    def is_stacked(self) -> bool:
        """Whether the standard errors are those of all the estimating equations together."""
        return self.se == "stacked" or (self.after_steps and self.se == "cluster")

    def estimates_alone(self, estimands: tuple[str, ...]) -> "Inference":
        """Those estimates, with no standard error, interval or test."""
        estimates = {name: each for name, each in self.estimates.items() if name in estimands}
        return replace(
            self, estimates=estimates, se="none", interval="wald", df=None, test="wald", tests={}, scores={}
        )

    def scale_of(self, estimate: Expression) -> Scale:
        return (None if self.own_scale else log_scale_of(estimate.root)) or OWN_SCALE

    def averages_other_columns(self, estimate: Expression) -> bool:
        """Whether it averages the response, or any other column that the model does not condition on."""
        return any(
            (isinstance(node, Name) and node.name not in self.given)
            or (isinstance(node, FitReference) and node.step)
            for node in averaged_nodes(estimate)
        )

    def includes_averaging(self, estimate: Expression) -> bool:
        """Whether its standard error allows for which rows were drawn, and not only for the fit."""
        return (self.is_stacked and has_reduction(estimate)) or self.averages_other_columns(estimate)

    def without_formula(self, estimate: Expression) -> str | None:
        """What in it has no slope from which to find a standard error, in words.

        The share in mean(fit.p > 0.5) does move with the fit, by the density at the cut-off. But the slope
        of every row's term is 0.
        """
        if any(own_references(Expression(each)) for each in walk(estimate.root) if is_step_function(each)):
            return "comparing or rounding something fitted"
        if not self.includes_averaging(estimate):
            return None
        for call in walk(estimate.root):
            if isinstance(call, Call) and is_reduction(call) and not is_average(call):
                return f"{call.function}()"
        jumps = map(Expression, filter(is_step_function, averaged_nodes(estimate)))
        return "comparing rows with an average" if has_reduction(*jumps) else None


def averaged_nodes(estimate: Expression) -> Iterator[Node]:
    """All that stands inside its summaries of the rows, such as mean(...)."""
    return (node for call in walk(estimate.root) if is_reduction(call) for node in walk(call))


def tests_zero(node: Node) -> bool:
    """Whether an estimate is a coefficient or a difference, for which h0 is 0 unless stated."""
    match node:
        case FitReference():
            return node.prefix.endswith("coef")
        case Call("-" | "mean" | "sum", (inner,)):
            return tests_zero(inner)
        case Call("/", (top, bottom)):
            return tests_zero(top) and not is_fitted(bottom)
        case Call("*", (left, right)):
            return is_fitted(left) != is_fitted(right) and (tests_zero(left) or tests_zero(right))
        case Call("+", terms) if all(map(is_fitted, terms)):
            return all(map(tests_zero, terms)) or len(set(map(_is_negated, terms))) == 2
    return False


def is_fitted(node: Node) -> bool:
    return any(isinstance(each, FitReference) for each in walk(node))


def _is_negated(node: Node) -> bool:
    match node:
        case Call("*", (Literal(float() as factor), _)):
            return factor < 0
    return isinstance(node, Call) and node.function == "-"
