"""Writing a method's keys: from the options of `simstudy fit`, and for a study that draws from its fit."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from simstudy.errors import InputError
from simstudy.expressions import FitReference
from simstudy.families.registry import FAMILIES
from simstudy.methods.options import as_choice
from simstudy.methods.protocol import Procedure
from simstudy.methods.r_habits import split_cbind
from simstudy.methods.r_models import model_keys
from simstudy.methods.recipe import Recipe

Keys = dict[str, Any]


def from_options(families: Sequence[str], options: Keys, columns: Sequence[str]) -> dict[str, Keys]:
    """One method for each family. Among several, `trials` and the like go only to those that take them."""
    if "formula" not in options and "y" not in columns and len(columns) > 1:
        raise InputError(f'--formula: name the response, as in "{columns[-1]} ~ 1"')
    options = {"formula": "y ~ 1" if "y" in columns else f"`{columns[0]}` ~ 1", **options}
    if "procedure" in options and not families:
        return {options["procedure"]: options}
    takes = {name: _known_quantities(name) for name in families}
    optional = set().union(*takes.values())
    return {
        name: {"family": name} | {key: v for key, v in options.items() if key not in optional - takes[name]}
        for name in families
    }


def _known_quantities(name: str) -> set[str]:
    family = FAMILIES.get(model_keys(as_choice(name)).get("family", ""))
    # Not `event`: a model that ignored the censoring would be wrong, so that is refused.
    return {parameter.name for parameter in family.parameters if parameter.known} if family else set()


class PlannedMethod(NamedTuple):
    """Its `keys`, and the text of each of the `estimates` among them."""

    keys: Keys
    estimates: dict[str, str]


def for_plan(written: Mapping[str, Any], procedure: Procedure, recipe: Recipe) -> PlannedMethod:
    """As they were written, but of the response that is drawn. By default it estimates each effect."""

    def redrawn(formula: str) -> str:
        return f"{recipe.response} ~{formula.partition('~')[2]}"

    estimates = {}
    if written.get("estimates"):
        estimates = {name: each.text for name, each in procedure.estimates.items()}
    elif not written.get("tests"):
        coefficients = [each for each in recipe.truths if each.prefix == "coef"]
        effects = [each for each in coefficients if each.name != "Intercept"] or coefficients
        estimates = {recipe.truths[each].removeprefix("b_"): _written(each) for each in effects}
    counts = split_cbind(written["formula"])
    changed = {
        "formula": redrawn(written["formula"]),
        "event": recipe.event,
        "estimates": estimates,
        "tests": {name: redrawn(text) for name, text in written.get("tests", {}).items()},
    }
    keys = {key: value for key, value in written.items() if key == "formula" or key not in changed}
    keys |= {"trials": counts[1]} if counts and "trials" not in keys else {}
    return PlannedMethod(keys | {key: value for key, value in changed.items() if value}, estimates)


def _written(coefficient: FitReference) -> str:
    owner, name = "coef" + (f"[{coefficient.category}]" if coefficient.category else ""), coefficient.name
    if name.isidentifier():
        return f"{owner}.{name}"
    return f"{owner}['{name}']" if '"' in name else f'{owner}["{name}"]'
