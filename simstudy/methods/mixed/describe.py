"""A mixed model in words."""

from collections.abc import Collection
from dataclasses import replace

from simstudy.design.formula import Formula
from simstudy.expressions import FitReference, own_references
from simstudy.inference.settings import Inference
from simstudy.methods.describe import describe_model
from simstudy.methods.likelihood.describe import model_words
from simstudy.methods.mixed.nesting import drops, keeps_fixed, keeps_random
from simstudy.methods.mixed.spec import MixedSpec
from simstudy.plan.description import Aims, Description

_SPREAD = (
    "A Wald interval for a variance, an sd or a correlation needs many groups, and at the boundary it is one "
    "point. There is also interval: bootstrap, with resampling: parametric."
)
_SHRUNK = (
    "Maximum likelihood underestimates the variances when groups are few, so its intervals are too short. "
    "With estimator: reml they allow for the coefficients."
)
_NORMAL = (
    "Its intervals take the variances as known, so with few groups they are too short. A df makes them t's."
)


def describe(spec: MixedSpec, inference: Inference, tests_zero: Collection[str], aims: Aims) -> Description:
    model = spec.model
    subject = (
        model_words(model).replace(" model ", " mixed model ", 1).replace("the normal ", "the linear ", 1)
    )
    subject += f" with the precision weights {spec.weights.text}" if spec.weights else ""
    by, short = _estimator(spec)
    heading = [model.formula.text.strip(), model.family.name, f"{model.link.name} link", short]
    found = describe_model(subject, by, heading, inference, tests_zero, aims)
    details = dict(found.details)
    if inference.df == "kenward_roger":
        details["se"] = "Kenward and Roger's adjusted standard errors"
    elif not spec.is_linear:
        details["se"] = "standard errors from the Hessian in all the parameters"
    if inference.test == "lr" and "test" in details and spec.reml:
        details["test"] += " (of coefficients, refitted by maximum likelihood)"
    for name, reduced in inference.tests.items():
        details[f"tests.{name}"] = _test(spec, inference, name, reduced)
    after = [*found.after, "A fit with a variance of 0 or a correlation of ±1 was kept."]
    caveats = {}
    for name, each in inference.estimates.items():
        if any(map(_is_spread, own_references(each))):
            caveats[name] = _SPREAD
        elif not spec.reml and (spec.is_linear or inference.df is None):
            caveats[name] = _SHRUNK if spec.is_linear else _NORMAL
    return replace(found, details=details, after=tuple(after), caveats=caveats | dict(found.caveats))


def _is_spread(reference: FitReference) -> bool:
    return reference.prefix.startswith("random_") or (reference.prefix, reference.name) == ("fit", "sd")


def _estimator(spec: MixedSpec) -> tuple[str, str]:
    if spec.is_linear:
        return "restricted maximum likelihood" if spec.reml else "maximum likelihood", spec.model.estimator
    if spec.nodes == 1:
        return "maximum likelihood under Laplace's approximation", "Laplace"
    return (
        f"maximum likelihood under adaptive Gauss-Hermite quadrature on {spec.nodes} nodes",
        f"{spec.nodes} nodes",
    )


def _test(spec: MixedSpec, inference: Inference, name: str, reduced: Formula) -> str:
    full, against = spec.formula, f"({name}) against {reduced.text.strip()}"
    if inference.nested_test == "wald" and keeps_random(reduced, full):
        rules = {"satterthwaite": "Satterthwaite's F test", "kenward_roger": "Kenward and Roger's F test"}
        return f"{rules.get(str(inference.df), 'an F test' if inference.df else 'a Wald test')} {against}"
    same, dropped = keeps_fixed(reduced, full), drops(reduced, full)
    words = f"a likelihood-ratio test {against}"
    if spec.reml and same:
        words = f"a restricted likelihood-ratio test {against}"
    elif spec.reml:
        words += " (both refitted by maximum likelihood)"
    if not dropped:
        return words
    if not same or dropped > 1:
        return f"{words}, on the plain chi-square, which is conservative"
    return f"{words}, on an equal mixture of chi-squares if one effect goes, or else on the conservative one"
