"""How to draw from a fitted likelihood."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from simstudy.errors import InputError
from simstudy.expressions import FitReference
from simstudy.families.ordinal import Ordinal
from simstudy.methods.likelihood.fitted import LikelihoodFit
from simstudy.methods.likelihood.spec import ModelSpec
from simstudy.methods.recipe import DIGITS, Recipe

_INVERSES = {
    "identity": "{}",
    "log": "exp({})",
    "inverse": "1 / ({})",
    "logit": "expit({})",
    "probit": "pnorm({})",
    "cloglog": "1 - exp(-exp({}))",
}


def replace_response(recipe: Recipe, model: ModelSpec) -> None:
    if model.estimator == "quasi" or not model.family.drawable:
        raise InputError(
            "this model has no distribution to draw a plan from. Fit a built-in family, not by quasi"
        )
    if model.weights:
        raise InputError("a plan cannot be drawn from a weighted fit")
    recipe.replaces(model.response, model.given, model.known.get("event"))


def draw_response(recipe: Recipe, model: ModelSpec, effects: Sequence[str] = ()) -> None:
    """Draw the response, with any random `effects` added to the main linear predictor."""
    family, first = model.family, model.family.estimated[0]
    given = {key: each.text for key, each in {**model.known, **model.hold}.items() if key != "event"}
    given = {key: text for key, text in given.items() if text not in ("inf", "-inf")}
    lowest = 0
    if isinstance(family, Ordinal):
        given, lowest = _ordinal(recipe)
    elif first.rank:
        given |= _categories(recipe, model)
    else:
        for each in family.estimated:
            if each.name in model.formulas:
                main = each is first
                key = next(iter(recipe.frame.layouts)) if main else each.name
                prefixes = ("b", "coef") if main else (each.name, f"{each.name}_coef")
                linear = recipe.linear(key, prefixes[0], partial(FitReference, prefixes[1]))
                inverse = _INVERSES[(model.link if main else each.links[0]).name]
                recipe.predictions[each.name] = inverse.format(linear)
                given[each.name] = inverse.format(" + ".join([linear, *(effects if main else ())]))
            elif each.name not in model.hold:
                given[each.name] = recipe.parameter(each.name)
    draw = f"{family.name}({', '.join(f'{key}={text}' for key, text in given.items())})"
    if lowest:
        draw += f" + {lowest}"
    if not (family.censored and (ends := _censoring(recipe))):
        recipe.data[recipe.response] = draw
        return
    recipe.data[time := recipe.name("event_time")] = draw
    recipe.data[end := recipe.name("censored_at")] = f"minimum({', '.join(ends)})" if ends[1:] else ends[0]
    recipe.event = recipe.name("event")
    recipe.data |= {recipe.response: f"minimum({time}, {end})", recipe.event: f"{time} <= {end}"}


def _ordinal(recipe: Recipe) -> tuple[dict[str, str], int]:
    """The arguments of the draw, and the lowest category that occurs, which it calls 0."""
    location = recipe.linear("location", "b", partial(FitReference, "coef"), intercept=False)
    assert isinstance(recipe.fitted, LikelihoodFit)
    observed = recipe.fitted.plain.observed
    used = observed.y if observed.weights is None else observed.y[observed.weights > 0]
    lowest, highest = int(used.min()), int(used.max())
    values = [recipe.value(FitReference("fit", "thresholds", k)) for k in range(lowest, highest)]
    recipe.constants[name := recipe.name("thresholds")] = [float(f"{each:.{DIGITS + 2}g}") for each in values]
    _name_categories(recipe)
    return {"location": location, "thresholds": name}, lowest


def _categories(recipe: Recipe, model: ModelSpec) -> dict[str, str]:
    assert isinstance(recipe.fitted, LikelihoodFit)
    plain, odds = recipe.fitted.plain, []
    for k in range(1, len(plain.main) + 1):
        linear = recipe.linear("p", f"b{k}", partial(FitReference, "coef", category=k))
        recipe.data[name := recipe.name(f"odds_{k}")] = f"exp({linear})"
        odds.append(name)
    given = {"p": f"[1, {', '.join(odds)}] / (1 + {' + '.join(odds)})"}
    if model.family.name == "multinomial" and "trials" not in model.known:
        recipe.added[trials := recipe.name("trials")] = plain.observed.y[0].sum(axis=1)
        given["trials"] = trials
    _name_categories(recipe)
    return given


def _name_categories(recipe: Recipe) -> None:
    if (response := recipe.frame.response).is_categorical:
        recipe.remarks[recipe.response] = ", ".join(
            f"{k} is {each}" for k, each in enumerate(response.levels())
        )


def _censoring(recipe: Recipe) -> list[str]:
    """The times of loss to follow-up at the pilot's rate, and of its end if its last time was censored."""
    frame = recipe.frame
    times, events = np.broadcast_arrays(frame.response.array, frame.columns["event"].array)
    if frame.used is not None:
        times, events = times[frame.used > 0], events[frame.used > 0]
    at_end, ends = (events == 0) & (times == times.max()), []
    if lost := ((events == 0) & ~at_end).sum():
        ends.append(f"exponential(rate={(rate := recipe.constant('dropout', lost / times.sum()))})")
        recipe.remarks[rate] = "the rate of censoring in the pilot, taken to be constant"
    if at_end.any():
        ends.append(last := recipe.constant("follow_up", times.max()))
        recipe.remarks[last] = "the last time in the pilot, at which everyone left is censored"
    return ends
