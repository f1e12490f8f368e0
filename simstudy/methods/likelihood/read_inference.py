"""A method's standard errors, intervals and tests, and which of them go together."""

import re
from dataclasses import replace

from simstudy.design.formula import Formula, parse_formula
from simstudy.errors import InputError, at, unknown
from simstudy.expressions import Expression, FitReference, Literal, names, walk
from simstudy.expressions.evaluate import has_reduction
from simstudy.families.binomial import Binomial
from simstudy.families.normal import Normal
from simstudy.methods.likelihood.read_model import Options
from simstudy.study.plan import BuiltIn, ModelSpec, default_interval

STANDARD_ERRORS = ("model", "hc0", "hc1", "hc2", "hc3", "cluster(COLUMN)")
PROPORTION_INTERVALS = ("wilson", "agresti_coull", "clopper_pearson", "jeffreys")
INTERVALS = ("wald", "t", "wald_link", "profile", "bootstrap", *PROPORTION_INTERVALS, "chi_square")
TESTS = ("wald", "lr", "score")
RESAMPLINGS = ("nonparametric", "parametric")


def read_inference(options: Options, model: ModelSpec) -> BuiltIn:
    se, cluster = _standard_error(options)
    interval = options.choice("interval", INTERVALS, default_interval(model.estimator))
    test = options.choice("test", TESTS, "wald")
    resampling = options.choice("resampling", RESAMPLINGS, "nonparametric")
    resamples = options.given.get("resamples", 999)
    if not isinstance(resamples, int) or resamples < 19:
        options.refuse("resamples", f"must be a whole number, at least 19, but is {resamples}")
    estimates = options.expressions(options.given.get("estimates", {}), "estimates")
    for expression in estimates.values():
        with options.problems.noting(), at(expression.place):
            _check_estimate(expression, model)
    tests = {}
    for name, text in options.given.get("tests", {}).items():
        with options.problems.noting():
            tests[name] = _nested(text, options.place("tests", name), model.formula)
    procedure = BuiltIn(model, se, cluster, interval, test, resampling, resamples, estimates, tests)
    for key, choices in (("se", STANDARD_ERRORS), ("interval", INTERVALS), ("test", TESTS)):
        if objection := _objection(procedure, getattr(procedure, key)):
            others = ", ".join(choice for choice in choices if not _objection(procedure, choice))
            options.refuse(key, f"{getattr(procedure, key)} {objection}. Here you can choose from: {others}")
    if interval == "bootstrap" and (objection := _objection(procedure, resampling)):
        options.refuse("resampling", f"{resampling} {objection}. Use nonparametric")
    for key in {"resampling", "resamples"} & options.given.keys():
        if interval != "bootstrap" and "interval" not in options.from_factors:
            options.refuse(key, "this applies only with interval: bootstrap")
    return procedure


def _objection(procedure: BuiltIn, choice: str) -> str | None:
    """Why a choice of standard error, interval, test or resampling makes no sense for this method."""
    model, robust = procedure.model, procedure.se != "model"
    family, estimator = model.family, model.estimator
    if choice in ("hc2", "hc3") and family.estimated[0].rank:
        return "needs one leverage for each row, which a model of several categories lacks"
    if choice in ("profile", "lr", "score"):
        if robust:
            return "takes the likelihood to be right, which a robust se does not"
        if estimator == "ols":
            return "needs the estimator ml; with ols, the t interval and its Wald test are exact"
        if estimator == "firth" and choice == "score":
            return "is not defined for the firth estimator"
    if choice in PROPORTION_INTERVALS:
        one = model.formula.terms == ((),) and not model.formula.offsets
        if not (isinstance(family, Binomial) and one and estimator == "ml" and not robust):
            return "is for one proportion: binomial or bernoulli, y ~ 1, and the default estimator and se"
    if choice == "chi_square":
        nodes = [
            node
            for each in procedure.estimates.values()
            for node in walk(each.root)
            if isinstance(node, FitReference)
        ]
        spread = all(node.prefix == "fit" and node.name == family.estimated[-1].name for node in nodes)
        linear = len(model.formulas) == 1 and not model.hold and model.link.name == "identity"
        if not (isinstance(family, Normal) and spread and linear and not robust):
            return "is for estimates of a linear model's sd or variance alone, such as fit.sd^2"
    if choice == "parametric":
        if estimator == "quasi" or not family.drawable:
            return "needs a distribution to draw from"
        if procedure.cluster:
            return "draws independent rows, and so ignores the clusters"
        response = model.formula.response
        others = [each for each in procedure.expressions if each is not response]
        if response and (has_reduction(response) or set(names(response)) & set(names(*others))):
            return "redraws the response alone, but this method also computes from it"
        if "event" in model.known and model.known["event"].root != Literal(1.0):
            return "would need a model of the censoring"
    return None


def _standard_error(options: Options) -> tuple[str, Expression | None]:
    if match := re.fullmatch(r"\s*cluster\s*\((.*)\)\s*", str(options.given.get("se")), re.IGNORECASE):
        return "cluster", options.expressions({"se": match[1]}).get("se")
    return options.choice("se", STANDARD_ERRORS, "model"), None


def _check_estimate(expression: Expression, model: ModelSpec) -> None:
    first, *others = (parameter.name for parameter in model.family.estimated)
    references = [node for node in walk(expression.root) if isinstance(node, FitReference)]
    if not references:
        raise InputError(f'"{expression.text}" names nothing fitted. Write coef.NAME, or fit.{first}')
    prefixes = ["fit", "coef", *(f"{name}_coef" for name in model.formulas if name != first)]
    for node in references:
        if node.prefix not in prefixes:
            raise InputError(f"{node.prefix} needs a formula for {node.prefix.removesuffix('_coef')}")
        if node.prefix == "fit" and node.name not in (first, *others):
            raise InputError(f"{model.family.name}: {unknown('parameter', node.name, [first, *others])}")


def _nested(text: str, place: str, full: Formula) -> Formula:
    reduced = parse_formula(text, place)
    terms = {frozenset(term) for term in reduced.terms}
    if reduced.response not in (None, full.response) or not terms < {frozenset(term) for term in full.terms}:
        raise InputError(f'{place}: "{text}" must be "{full.text}" with some of its terms left out')
    if not set(reduced.offsets) <= set(full.offsets):
        raise InputError(
            f"{place}: a nested formula keeps the method's offset, and can have no other. To test a "
            "coefficient against a value other than 0, give its estimand an h0"
        )
    return replace(reduced, response=full.response, offsets=full.offsets)
