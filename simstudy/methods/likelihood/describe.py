"""A likelihood in words."""

from collections.abc import Collection
from dataclasses import replace

from simstudy.expressions import Literal
from simstudy.inference.settings import Inference
from simstudy.methods.describe import describe_model, offset_words, with_settings
from simstudy.methods.likelihood.spec import ModelSpec
from simstudy.plan.description import Aims, Description

_ESTIMATORS = {
    "ml": "maximum likelihood",
    "ols": "least squares",
    "quasi": "quasi-likelihood",
    "firth": "Firth's penalised likelihood",
}
_SPELLINGS = {"bernoulli": "Bernoulli", "poisson": "Poisson", "tweedie": "Tweedie", "weibull": "Weibull"}
_NOT_LM = (
    "Maximum likelihood divides by n and uses normal quantiles, so in small samples its intervals are too "
    "short and its tests reject too often. With estimator: ols they are those of R's lm()."
)
_ENOUGH_ROWS = 100  # for each term and the sd, with which a test at 5% rejects less than 5.25% of true nulls


def model_words(model: ModelSpec) -> str:
    """As in "the binomial model y ~ x (trials = N)"."""
    family, first = model.family, model.family.estimated[0]
    words = family.name.replace("beta_", "beta-").replace("zero_", "zero-").split("_")
    name = f"the {' '.join(_SPELLINGS.get(word, word) for word in words)} model"
    defaults = {
        each.name: Literal(float(each.default)) for each in family.parameters if each.default is not None
    }
    defaults["event"] = Literal(1.0)
    extras = [
        *([f"{model.link.name} link"] if model.link != first.links[0] else []),
        *offset_words(model.formula),
        *(f"{key} = {each.text}" for key, each in model.known.items() if each.root != defaults.get(key)),
        *(f"{key} {formula.text.strip()}" for key, formula in model.formulas.items() if key != first.name),
        *([f"weights = {model.weights.text}"] if model.weights else []),
        *(f"{key} held at {each.text}" for key, each in model.hold.items()),
    ]
    name = name if family.drawable else f"the likelihood {family.name}"
    return with_settings(f"{name} {model.formula.text.strip()}", extras)


def describe(model: ModelSpec, inference: Inference, tests_zero: Collection[str], aims: Aims) -> Description:
    heading = [model.formula.text.strip(), model.family.name, f"{model.link.name} link"]
    if model.estimator != "ml":
        heading.append(model.estimator)
    found = describe_model(
        model_words(model), _ESTIMATORS[model.estimator], heading, inference, tests_zero, aims
    )
    linear = model.family.name == "normal" and model.link.name == "identity" and len(model.formulas) == 1
    if (
        linear
        and model.estimator == "ml"
        and (aims.rows or 0) < _ENOUGH_ROWS * (len(model.formula.terms) + 1)
        and not (model.hold or inference.is_robust or inference.interval == "chi_square")
    ):
        means = [
            name
            for name, each in inference.estimates.items()
            if "fit.sd" not in each.text and not inference.includes_averaging(each)
        ]
        return replace(
            found, caveats=dict.fromkeys([*means, *inference.tests], _NOT_LM) | dict(found.caveats)
        )
    return found


def likelihood_words(model: ModelSpec) -> str | None:
    if model.estimator in ("quasi", "firth"):
        return None
    kind = "probability" if model.family.discrete else "density"
    if model.family.name == "tweedie":
        kind = "probability at 0 and density"
    event = model.known.get("event")
    censoring = f" censored unless {event.text}" if event and event.text != "1" else ""
    weighting = f" weighted by {model.weights.text}" if model.weights else ""
    return f"{kind} of {''.join(model.response.text.split())}{censoring}{weighting}"
