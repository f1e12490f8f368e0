"""The keys of a likelihood: its family, formulas, link, known quantities and estimator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from simstudy.design.formula import Formula, parse_formula
from simstudy.errors import InputError, at, unknown
from simstudy.expressions import Call, Expression, own_references
from simstudy.families.base import Family
from simstudy.families.ordinal import Ordinal
from simstudy.families.registry import DISTRIBUTIONS, FAMILIES
from simstudy.families.user import user_family
from simstudy.methods.kind import Kind
from simstudy.methods.likelihood.inference_offer import check_estimate, offer_of
from simstudy.methods.likelihood.procedure import LikelihoodMethod
from simstudy.methods.likelihood.spec import ModelSpec
from simstudy.methods.options import Options, as_choice
from simstudy.methods.read_inference import read_inference, read_weights
from simstudy.usercode import find_function

ESTIMATORS = ("ml", "ols", "quasi", "firth")
_KNOWN = ("trials", "lower", "upper", "event")


def _read(options: Options) -> LikelihoodMethod | None:
    family, formula = read_family(options), options.formula(offset=True)
    if family is None or formula is None:
        return None
    model = replace(read_model(options, family, formula), weights=read_weights(options))
    inference = read_inference(options, offer_of(model), model.formula, model.given)
    for expression in inference.estimates.values():
        with options.problems.noting(), at(expression.place):
            check_estimate(expression, model)
            if model.weights_are_precisions and inference.is_robust:
                _refuse_spread(expression, model)
    for each in (formula, *inference.tests.values()):
        if isinstance(family, Ordinal) and () not in each.terms:
            options.problems.add(each.place, "the thresholds take the intercept's place, so leave it in")
    return LikelihoodMethod(inference, model)


def _refuse_spread(estimate: Expression, model: ModelSpec) -> None:
    """A robust se says that the weights are for sampling, but the spread takes them as precisions."""
    name = model.family.estimated[1].name
    if any(
        node.prefix == f"{name}_coef" or (node.prefix, node.name) == ("fit", name)
        for node in own_references(estimate)
    ):
        raise InputError(
            f"as in R's lm, {name} is that of a row whose weight is 1, so it grows with sampling weights. "
            "Write sqrt(sum(w * (y - fit.mean)^2) / sum(w)), or for precisions state se: model"
        )


LIKELIHOOD = Kind("this family", "family", _read)


def read_model(options: Options, family: Family, formula: Formula) -> ModelSpec:
    estimator = options.choice("estimator", ESTIMATORS, "ml")
    if estimator not in family.estimators:
        choices = ", ".join(family.estimators)
        options.refuse(
            "estimator", f"{estimator} does not apply to the {family.name} family. Choose from: {choices}"
        )
    elif estimator == "quasi":
        family = family.for_quasi()
    first, *others = family.estimated
    formulas = {first.name: formula} | _second_formulas(options, family)
    links = {link.name: link for link in first.links}
    link = links[options.choice("link", links, first.links[0].name)]
    hold = options.expressions(dict(sorted(options.get("hold", {}).items())), "hold")
    if not formula.terms and (first.rank or all(each.name in hold for each in others)):
        options.refuse("formula", "the formula has no coefficient. For an intercept alone, write y ~ 1")
    for name in hold:
        if name == first.name:
            advice = "For a known value, write the formula as y ~ 0 + offset(VALUE), on the scale of the link"
            options.problems.add(
                options.place("hold", name), f"{name} has a formula, so it cannot be held. {advice}"
            )
        elif name in formulas:
            options.problems.add(options.place("hold", name), f"{name} has a formula, so it cannot be held")
        elif any(p.rank and p.name == name for p in others):
            options.problems.add(options.place("hold", name), f"{name} is a vector, so it cannot be held")
        elif name not in (p.name for p in others):
            options.problems.add(
                options.place("hold", name), unknown("parameter", name, (p.name for p in others))
            )
    if estimator == "ols" and (hold or len(formulas) > 1 or link != first.links[0]):
        options.refuse("estimator", "ols has the identity link and one estimated variance. Use ml")
    if estimator == "firth" and link != first.links[0]:
        options.refuse("link", f"firth needs the {first.links[0].name} link. Use that, or the estimator ml")
    if not first.rank:
        refuse_several_responses(options, formula)
    family = family.holding(hold)
    return ModelSpec(family, formulas, link, _known(options, family), hold, estimator)


def refuse_several_responses(options: Options, formula: Formula) -> None:
    """As in `cbind(a, b) ~ x`."""
    if formula.response and isinstance(root := formula.response.root, Call) and root.function == "[,]":
        options.refuse(
            "formula", "this family has one response column. For successes, write y ~ x with trials: N"
        )


def read_family(options: Options) -> Family | None:
    given = options.get("family")
    if isinstance(given, Mapping):
        with options.problems.noting(options.place("family")):
            function = find_function(given["function"], options.context.source.folder)
            return user_family(function, given["parameters"], given["start"], given["discrete"])
    elif (name := as_choice(str(given))) in FAMILIES:
        return FAMILIES[name]
    elif name in DISTRIBUTIONS:
        options.refuse(
            "family", f"{name} can be drawn from but not fitted. Choose from: {', '.join(FAMILIES)}"
        )
    else:
        options.refuse("family", unknown("family", str(given), FAMILIES))
    return None


def _second_formulas(options: Options, family: Family) -> dict[str, Formula]:
    formulas = {}
    for key in sorted(parameter.name for parameter in family.estimated[1:] if parameter.links):
        if (text := options.get(key)) is None:
            continue
        if not isinstance(text, str) or not text.strip().startswith("~"):
            options.refuse(key, f"give a formula, as {key}: ~ x. To fix its value, write hold: {{{key}: 1}}")
            continue
        with options.problems.noting():
            formulas[key] = parse_formula(text, options.place(key))
            if not formulas[key].terms:
                options.refuse(key, "the formula has no coefficient")
    return formulas


def _known(options: Options, family: Family) -> dict[str, Expression]:
    defaults: dict[str, Any] = {p.name: p.default for p in family.parameters if p.known}
    if family.censored:
        defaults["event"] = 1
    items = {}
    for key in _KNOWN:
        if key in options.given and key not in defaults:
            options.refuse(key, f"the {family.name} family takes no {key}")
        elif (item := options.get(key, defaults.get(key))) is not None:
            items[key] = item
        elif key in defaults and not family.estimated[0].rank:  # counts by category give their own total
            options.refuse(key, f"the {family.name} family needs {key}: a number, a factor or a column")
    return options.expressions(items)
