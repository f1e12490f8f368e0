"""The formula and the estimates of a model whose mean has one linear predictor."""

from collections.abc import Mapping

from simstudy.design.formula import Formula
from simstudy.expressions import FitReference, own_references
from simstudy.inference.settings import Inference
from simstudy.methods.options import Options


def linear_formula(options: Options) -> Formula | None:
    formula = options.formula(offset=True)
    if formula and not formula.terms:
        options.refuse("formula", "the formula has no coefficient. For an intercept alone, write y ~ 1")
    return formula


def check_references(
    options: Options, inference: Inference, mean: str, others: Mapping[str, tuple[str, ...]]
) -> None:
    """Estimates may read the coefficients, the `mean`, and the `others` with the arguments listed."""

    def is_offered(node: FitReference) -> bool:
        if node.prefix != "fit" or node.category is not None:
            return node.prefix == "coef"
        return node.name == mean or others.get(node.name) == tuple(sorted(dict(node.covariates)))

    for expression in (*inference.estimates.values(), *inference.scores.values()):
        found = own_references(expression)
        if not all(map(is_offered, found)) or not (found or expression in inference.scores.values()):
            offered = ", ".join(["coef.NAME", f"fit.{mean}", *map(_usage, others, others.values())])
            options.problems.add(expression.place, f'"{expression.text}" must be made of {offered}')


def _usage(name: str, arguments: tuple[str, ...]) -> str:
    inside = ", ".join(f"{each}=..." for each in arguments)
    return f"fit.{name}({inside})" if arguments else f"fit.{name}"
