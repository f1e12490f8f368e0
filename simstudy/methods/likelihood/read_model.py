"""A method's likelihood: its family, formulas, link, known quantities and estimator."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from simstudy.design.formula import Formula, parse_formula
from simstudy.errors import InputError, unknown
from simstudy.expressions import Call, Expression
from simstudy.families.base import Family
from simstudy.families.registry import DISTRIBUTIONS, FAMILIES
from simstudy.families.user import user_family
from simstudy.plan.expressions import to_expression
from simstudy.plan.source import Problems, Source
from simstudy.study import schema
from simstudy.study.plan import ModelSpec
from simstudy.usercode import find_function

ESTIMATORS = ("ml", "ols", "quasi", "firth")
_KNOWN = ("trials", "lower", "upper", "event")


def as_choice(text: str) -> str:
    return text.strip().lower().replace("-", "_").replace(" ", "_")


class Options:
    """One method's keys, once any factors have set theirs. Faults are noted, and reading goes on."""

    def __init__(self, name: str, given: Mapping[str, Any], source: Source, problems: Problems) -> None:
        self.name, self.given, self.source, self.problems = name, given, source, problems
        self.from_factors: set[str] = set()

    def place(self, *key: str) -> str:
        return self.source.place("methods", self.name, *key)

    def refuse(self, key: str, message: str) -> None:
        self.problems.add(self.place(key), message)

    def choice(self, key: str, choices: Collection[str], default: str) -> str:
        """One of the built-in choices, which may be typed in any case."""
        text = str(self.given.get(key, default))
        word = as_choice(text)
        if word in choices:
            return word
        self.refuse(key, unknown(key, text, choices))
        return default

    def expressions(self, items: Mapping[str, Any], *key: str) -> dict[str, Expression]:
        found = {}
        for name, item in items.items():
            with self.problems.noting():
                found[name] = to_expression(item, self.place(*key, name))
        return found


def read_model(options: Options) -> ModelSpec | None:
    """The model, or None where a fault leaves too little to go on with."""
    family, formula = _family(options), _formula(options)
    if family is None or formula is None:
        _second_formulas(options, family)  # a misspelt key may be the cause
        return None
    first, *others = family.estimated
    formulas = {first.name: formula} | _second_formulas(options, family)
    links = {link.name: link for link in first.links}
    link = links[options.choice("link", links, first.links[0].name)]
    estimator = options.choice("estimator", ESTIMATORS, "ml")
    if estimator not in family.estimators:
        choices = ", ".join(family.estimators)
        options.refuse(
            "estimator", f"{estimator} does not apply to the {family.name} family. Choose from: {choices}"
        )
    hold = options.expressions(dict(sorted(options.given.get("hold", {}).items())), "hold")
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
        elif name not in (p.name for p in others):
            options.problems.add(
                options.place("hold", name), unknown("parameter", name, (p.name for p in others))
            )
    if estimator == "ols" and (hold or len(formulas) > 1 or link != first.links[0]):
        options.refuse("estimator", "ols has the identity link and one estimated variance. Use ml")
    if estimator == "firth" and link != first.links[0]:
        options.refuse("link", f"firth needs the {first.links[0].name} link. Use that, or the estimator ml")
    response = formula.response
    if response and isinstance(response.root, Call) and response.root.function == "[,]" and not first.rank:
        options.refuse(
            "formula", "this family has one response column. For successes, write y ~ x with trials: N"
        )
    family = family.for_quasi() if estimator == "quasi" else family.holding(hold)
    return ModelSpec(family, formulas, link, _known(options, family), hold, estimator)


def _family(options: Options) -> Family | None:
    given = options.given.get("family")
    if isinstance(given, schema.Likelihood):
        with options.problems.noting(options.place("family")):
            function = find_function(given.function, options.source.folder)
            return user_family(function, given.parameters, given.start, given.discrete)
    elif given is None:
        options.refuse("family", "a method needs a family, or else a function")
    elif (name := as_choice(str(given))) in FAMILIES:
        return FAMILIES[name]
    elif name in DISTRIBUTIONS:
        options.refuse(
            "family", f"{name} can be drawn from but not fitted. Choose from: {', '.join(FAMILIES)}"
        )
    elif name == "gaussian":
        options.refuse("family", f'unknown family "{given}". Did you mean "normal"?')
    else:
        options.refuse("family", unknown("family", str(given), FAMILIES))
    return None


def _formula(options: Options) -> Formula | None:
    with options.problems.noting():
        place = options.place("formula")
        if "formula" not in options.given:
            raise InputError(f"{place}: a method needs a formula, such as y ~ 1 or y ~ x")
        formula = parse_formula(str(options.given["formula"]), place)
        if formula.response is None:
            raise InputError(f"{place}: name the response before the ~, as in y ~ x")
        offsets = options.expressions(
            {key: options.given[key] for key in ("offset",) if key in options.given}
        )
        return replace(formula, offsets=(*formula.offsets, *offsets.values()))
    return None


def _second_formulas(options: Options, family: Family | None) -> dict[str, Formula]:
    formulas = {}
    candidates = [family] if family else FAMILIES.values()
    modelled = [parameter.name for each in candidates for parameter in each.estimated[1:] if parameter.links]
    keys = [key for key in schema.Method.model_fields if key not in schema.SECOND_FORMULAS]
    for key in sorted(options.given.keys() - set(keys)):
        text = options.given[key]
        if key not in modelled:
            options.refuse(key, unknown("key", key, [*keys, *modelled]))
        elif not isinstance(text, str) or not text.strip().startswith("~"):
            options.refuse(key, f"give a formula, as {key}: ~ x. To fix its value, write hold: {{{key}: 1}}")
        else:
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
        elif (item := options.given.get(key, defaults.get(key))) is not None:
            items[key] = item
        elif key in defaults and not family.estimated[0].rank:  # counts by category give their own total
            options.refuse(key, f"the {family.name} family needs {key}: a number, a factor or a column")
    return options.expressions(items)
