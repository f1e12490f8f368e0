"""Which standard errors, intervals and tests go with which likelihood."""

from functools import partial

from simstudy.errors import InputError, unknown
from simstudy.expressions import Expression, own_references
from simstudy.expressions.evaluate import has_reduction
from simstudy.families.binomial import Binomial
from simstudy.families.normal import Normal
from simstudy.inference.few_clusters import CORRECTED
from simstudy.inference.settings import USUAL_DF, Inference
from simstudy.methods.likelihood.intervals import INTERVALS, PROPORTION_INTERVALS
from simstudy.methods.likelihood.spec import ModelSpec
from simstudy.methods.read_inference import FEW_CLUSTERS, SANDWICHES, Offer

# The families whose coefficients are orthogonal to any other parameter, and so have a hat matrix.
_LINEAR = ("normal", "lognormal", "bernoulli", "binomial", "poisson", "negative_binomial", "gamma", "tweedie")


def offer_of(model: ModelSpec) -> Offer:
    default = "t" if model.small_sample else "wald"
    return Offer(
        se=("model", *SANDWICHES, *FEW_CLUSTERS),
        interval=tuple(dict.fromkeys([default, *INTERVALS])),
        test=("wald", "lr", "score"),
        df=USUAL_DF if model.small_sample else None,
        nested="lr",
        objection=partial(_objection, model),
    )


def _objection(model: ModelSpec, inference: Inference, choice: str) -> str | None:
    if choice in ("hc2", "hc3") and any(each.rank for each in model.family.estimated):
        return "needs one leverage for each row, which a model of several categories lacks"
    if choice.partition("(")[0] in CORRECTED and model.family.name not in _LINEAR:
        return "is for linear and generalised linear models"
    if choice in ("profile", "lr", "score") and model.estimator == "ols":
        return "needs the estimator ml; with ols, the t interval and its Wald test are exact"
    if choice == "score" and model.estimator == "firth":
        return "is not defined for the firth estimator"
    if choice in PROPORTION_INTERVALS and (inference.is_robust or not _is_one_proportion(model)):
        return "is for one proportion: binomial or bernoulli, y ~ 1, and the default estimator and se"
    if choice == "chi_square" and (inference.is_robust or not _estimates_only_spread(model, inference)):
        return "is for estimates of a linear model's sd or variance alone, such as fit.sd^2"
    return None


def _is_one_proportion(model: ModelSpec) -> bool:
    constant = model.formula.terms == ((),) and not model.formula.offsets
    return isinstance(model.family, Binomial) and constant and model.estimator == "ml" and not model.weights


def _estimates_only_spread(model: ModelSpec, inference: Inference) -> bool:
    linear = len(model.formulas) == 1 and not model.hold and model.link.name == "identity"
    references = (node for each in inference.estimates.values() for node in own_references(each))
    return (
        isinstance(model.family, Normal)
        and linear
        and all((node.prefix, node.name) == ("fit", "sd") for node in references)
    )


def check_estimate(expression: Expression, model: ModelSpec) -> None:
    first, *others = *(parameter.name for parameter in model.family.estimated), *model.family.derived
    if not (references := own_references(expression)):
        advice = f"Write coef.NAME, or fit.{first}"
        if has_reduction(expression):
            advice += ". For a statistic of the data, leave out family and formula"
        raise InputError(f'"{expression.text}" names nothing fitted. {advice}')
    prefixes = ["fit", "coef", *(f"{name}_coef" for name in model.formulas if name != first)]
    for node in references:
        if node.prefix.startswith("random_"):
            raise InputError(f"{node.prefix} needs random effects in the formula, as in y ~ x + (1 | g)")
        if node.prefix not in prefixes:
            raise InputError(f"{node.prefix} needs a formula for {node.prefix.removesuffix('_coef')}")
        if node.prefix == "fit" and node.name not in (first, *others):
            raise InputError(f"{model.family.name}: {unknown('parameter', node.name, [first, *others])}")
