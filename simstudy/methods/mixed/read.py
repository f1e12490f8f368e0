"""The keys of a mixed model: a family, and a formula with random effects."""

from contextlib import suppress

from simstudy.design.formula import Formula, parse_formula
from simstudy.errors import InputError, at, unknown
from simstudy.expressions import Expression, Name, own_references
from simstudy.families.base import Family
from simstudy.families.normal import Normal
from simstudy.inference.settings import Inference
from simstudy.methods.kind import Kind
from simstudy.methods.likelihood.read import read_family, refuse_several_responses
from simstudy.methods.likelihood.spec import ModelSpec
from simstudy.methods.mixed.data import factor_of
from simstudy.methods.mixed.generalised.rows import LINKS
from simstudy.methods.mixed.names import groups_label, named_effects
from simstudy.methods.mixed.nesting import hosts, keeps_fixed, keeps_random
from simstudy.methods.mixed.procedure import MixedMethod
from simstudy.methods.mixed.spec import MixedSpec
from simstudy.methods.options import Options
from simstudy.methods.read_inference import Offer, needs_se, read_inference

FAMILIES = ("normal", "lognormal", "bernoulli", "binomial", "poisson", "negative_binomial")
_MOST_NODES = 100  # past which the outer weights underflow


def _has_random_effects(options: Options) -> bool:
    with suppress(InputError):
        return bool(parse_formula(str(options.given.get("formula")), random=True).random)
    return "|" in str(options.given.get("formula"))  # so that its fault is found with random effects allowed


def _read(options: Options) -> MixedMethod | None:
    family, formula = read_family(options), options.formula(offset=True, random=True)
    if family is None or formula is None:
        return None
    if family.name not in FAMILIES:
        options.refuse(
            "family", f"{family.name} cannot have random effects. Choose from: {', '.join(FAMILIES)}"
        )
        return None
    _check_formula(options, formula)
    spec = _read_spec(options, family, formula)
    offer = Offer(
        interval=("t", "wald") if spec.is_linear else ("wald", "t", "wald_link"),
        test=("wald", "lr"),
        df="satterthwaite" if spec.is_linear else None,
        df_rules=("satterthwaite", "kenward_roger") if spec.is_linear else (),
        nested="wald" if spec.is_linear else "lr",
    )
    inference = read_inference(options, offer, formula, spec.model.given)
    if inference.df == "kenward_roger" and not spec.reml:
        options.refuse("df", "kenward_roger needs the estimator reml")
    for expression in (*inference.estimates.values(), *inference.scores.values()):
        with options.problems.noting(), at(expression.place):
            _check_estimate(expression, spec.model, expression in inference.scores.values())
    _check_inference(options, inference, formula)
    return MixedMethod(inference, spec)


MIXED = Kind("this mixed model", "family", _read, claims=_has_random_effects)


def _read_spec(options: Options, family: Family, formula: Formula) -> MixedSpec:
    first, linear = family.estimated[0], isinstance(family, Normal)
    links = {
        each.name: each
        for each in first.links
        if each is first.links[0] or (first.name == "p" and each.name in LINKS[:3])
    }
    link = links[options.choice("link", links, first.links[0].name)]
    estimators = ("reml", "ml") if linear else ("ml",)
    estimator = options.choice("estimator", estimators, estimators[0])
    known = {}
    if family.name == "binomial":
        known = options.expressions({"trials": options.get("trials", 1)})
    nodes = 1 if linear else options.whole("quadrature", 1, 1)
    if nodes > _MOST_NODES:
        options.refuse("quadrature", f"must be at most {_MOST_NODES}, but is {nodes}")
    if nodes > 1 and sum(len(each.terms) for each in formula.random) > 1:
        options.refuse(
            "quadrature", "this is for one random effect, as in (1 | g). Without it, the method is Laplace's"
        )
    weights = options.expression("weights") if linear else None
    if weights and needs_se(options) and "se" not in options:
        options.refuse(
            "weights", "a mixed model takes them as precisions, as lmer does. If they are, add se: model"
        )
    return MixedSpec(ModelSpec(family, {first.name: formula}, link, known, {}, estimator), weights, nodes)


def _check_formula(options: Options, formula: Formula) -> None:
    seen: set[object] = set()
    for term in formula.random:
        own = {(factor_of(term), frozenset(each)) for each in term.terms}
        if own & seen:
            advice = "Write a further slope as (0 + x | g)"
            options.refuse("formula", f"{groups_label(term)} has the same random effect twice. {advice}")
        seen |= own
        for root in (each.expression.root for each in term.groups):
            if isinstance(root, Name) and root.name in options.context.values:
                options.refuse(
                    "formula", f"{root.name} is a factor or a constant, and not a column of groups"
                )
    refuse_several_responses(options, formula)


def _check_estimate(expression: Expression, model: ModelSpec, is_score: bool) -> None:
    parameters = [each.name for each in model.family.estimated]
    if not own_references(expression) and not is_score:
        raise InputError(f'"{expression.text}" names nothing fitted. Write coef.NAME, or random_sd.GROUPS')
    for node in own_references(expression):
        if node.prefix.startswith("random_"):
            named_effects(node, model.formula)
        elif node.prefix not in ("fit", "coef"):
            raise InputError(f"a mixed model has one formula, so no {node.prefix}")
        elif node.prefix == "fit" and node.name not in parameters:
            raise InputError(f"{model.family.name}: {unknown('parameter', node.name, parameters)}")
        elif node.prefix == "fit" and node.category is not None:
            raise InputError(f"fit.{node.name} is one number, so it takes no index")


def _check_inference(options: Options, inference: Inference, formula: Formula) -> None:
    for name, each in inference.estimates.items():
        if inference.includes_averaging(each) and not (options.resampled or "se" in options):
            options.problems.add(
                options.place("estimates", name),
                "the model's se would take the data that this averages as constants. Use se: bootstrap",
            )
    for reduced in inference.tests.values():
        with options.problems.noting():
            hosts(reduced, formula)
            _check_formula(options, reduced)
            if keeps_random(reduced, formula) and keeps_fixed(reduced, formula):
                raise InputError(f'{reduced.place}: "{reduced.text}" leaves nothing out of "{formula.text}"')
            if not keeps_random(reduced, formula) and "test" in options and inference.test == "wald":
                raise InputError(
                    f"{reduced.place}: a Wald test cannot drop random effects. Keep them, or use test: lr"
                )
    by_wald = inference.nested_test == "wald" and any(
        keeps_random(each, formula) for each in inference.tests.values()
    )
    if (
        "df" in options
        and "df" not in options.from_factors
        and inference.tests
        and not (inference.estimates or by_wald)
    ):
        options.refuse("df", "this method has only likelihood-ratio tests, which take no df")
