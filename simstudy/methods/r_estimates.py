"""Guesses at how an estimate names a coefficient or some rows, each refused with the line to type."""

import re
from collections.abc import Mapping
from typing import Any

from simstudy.expressions.parse import NAME
from simstudy.families.registry import FAMILIES
from simstudy.methods.options import Options, as_choice
from simstudy.methods.r_rewriting import looked_up
from simstudy.plan.r_calls import our_keyword

# As in fit.x, beta_x, coef$x, coef(x), fit.coef["x"] and coef(fit)[2].
_GUESS = re.compile(
    rf"""(?<![\w.`"'])
    (?P<head>(?:(?:fit|model)[.$])?(?:coef\w*?|fixef|params|beta|b)(?:\(\w*\))?|fit|model)
    (?:[.$_](?P<after>\(Intercept\)|(?:{NAME})(?::(?:{NAME}))*)
      |\[\[?["']?(?P<index>\(Intercept\)|[\w.:]+)["']?]]?
      |\(["']?(?P<call>[\w.:]+)["']?\)
    )(?![\w.\[(])""",
    re.VERBOSE,
)
_UNSPECIFIC = ("estimate", "effect", "slope", "diff", "difference", "coef", "beta", "b", "cor", "correlation")
_INTERACTION = re.compile(rf"\bcoef\.((?:{NAME})(?::(?:{NAME}))+)")  # which has one meaning
_RANDOM = re.compile(r"\([^()]*\|[^()]*\)")
_SOME_ROWS = re.compile(rf"({NAME})\[([^][]*[<>=][^][]*)]")  # as in y[arm == 1]
_OF_PROCEDURES = ("survival", "rmst", "correlation", "tau")  # what may follow fit. besides a parameter
# Quantities that have a name of their own, for the models in which they have one meaning.
_RATIO = "exp({})"
_QUANTITIES = {
    "normal": {
        "sigma sd": "fit.sd",
        "sigma2": "fit.sd^2",
        "icc": "random_sd.{groups}^2/(random_sd.{groups}^2 + fit.sd^2)",
        "tau": "random_sd.{groups}",
        "tau2": "random_sd.{groups}^2",
    },
    **{name: {"or odds_ratio": _RATIO, "p prop proportion": "fit.p"} for name in ("bernoulli", "binomial")},
    **{name: {"irr rr rate_ratio": _RATIO} for name in ("poisson", "negative_binomial")},
    "cox": {"hr hazard_ratio": _RATIO},
    "meta_analysis": {"tau": "fit.tau", "tau2": "fit.tau^2"},
}


def first_coefficient(options: Options) -> str:
    """The estimate that is most often wanted."""
    if options.given.get("procedure") in ("pearson", "spearman"):
        return "fit.correlation"
    family = FAMILIES.get(as_choice(str(options.given.get("family"))))
    if family and not _covariates(options):
        return f"fit.{family.estimated[0].name}"
    return _coefficient(next(iter(_covariates(options)), "Intercept"), options)


def refuse_guesses(options: Options) -> None:
    for name, text in options.given.get("estimates", {}).items():
        if not isinstance(text, str):
            continue
        alone = re.fullmatch(rf"(exp\()?({NAME})(\)?)", text.strip())
        if alone and alone[2] in _covariates(options):
            new = alone.expand(r"\1coef.\2\3")
        elif quantity := _quantity(text, options):
            new = quantity
        elif text in _UNSPECIFIC and "formula" in options and _is_unknown(text, options):
            new = first_coefficient(options)
        else:
            new = _GUESS.sub(lambda guess: _meant(guess, options) or guess[0], text)
        new = _SOME_ROWS.sub(lambda found: _rows_meant(found, options), new)
        if new not in (text, _INTERACTION.sub(r'coef["\1"]', text)):
            options.problems.add(options.place("estimates", name), f'in place of "{text}", write: {new}')
        options.given["estimates"] = {**options.given["estimates"], name: new}


def _quantity(text: str, options: Options) -> str | None:
    """As in `icc` and `fit.hr`. A factor may have that name too, but would be no estimate."""
    given, context, word = options.given, options.context, text.removeprefix("fit.")
    if word in (_fitted(options) if word != text else (*(context.columns or ()), *context.later)):
        return None
    model = as_choice(str(given.get("family", given.get("procedure"))))
    form = looked_up(_QUANTITIES.get(model, {}), word.lower())
    if not form or given.keys() & {"link", "sd"}:
        return None
    if form == _RATIO:
        return " or ".join(form.format(_coefficient(each, options)) for each in _covariates(options))
    intercept = re.fullmatch(r"\( *1 *\| *(\w+) *\)", "".join(_RANDOM.findall(str(given.get("formula")))))
    if "{groups}" in form:
        return form.format(groups=intercept[1]) if intercept else None
    return form


def _is_unknown(name: str, options: Options) -> bool:
    known = options.context.known
    return known is not None and name not in (*known, *options.context.later)


def _rows_meant(found: re.Match[str], options: Options) -> str:
    return f"where({found[2]}, {found[1]}, NA)" if found[1] in (options.context.columns or ()) else found[0]


def _meant(guess: re.Match[str], options: Options) -> str | None:
    """None if it is sound as it stands, or past guessing."""
    head, name = guess["head"], guess["after"] or guess["index"] or guess["call"]
    context, fitted = options.context, _fitted(options)
    groups = re.findall(r"\| *(\w+) *\)", str(options.given.get("formula")))
    if head == "fit" and groups and (spread := re.fullmatch(r"tau|(?:sd|sigma|tau)[._](\w+)", name)):
        return f"random_sd.{spread[1] if spread[1] in groups else groups[0]}"
    if (
        "formula" not in options
        or re.match(rf"""coef\.({NAME})$|coef\[["']|\w+_coef\b""", guess[0])
        or (head == "fit" and name in fitted)
        or {guess[0], head} & {*context.values, *(context.columns or ()), *context.later}
        or (context.columns is None and re.fullmatch(r"\w+(\[.*)?", guess[0]))  # it may be a column
    ):
        return None
    if name.lower().strip("()") == "intercept" or name in ("0", "b0", "beta0"):
        return "coef.Intercept"
    family = FAMILIES.get(as_choice(str(options.given.get("family"))))
    if head == "fit" and family and our_keyword(name, family) in fitted:
        return f"fit.{our_keyword(name, family)}"
    covariates = _covariates(options)
    numbered = {f"{letter}{i}": each for letter in ("b", "beta") for i, each in enumerate(covariates, 1)}
    if name not in covariates and name in numbered:
        return _coefficient(numbered[name], options)
    # R counts positions from 1 and Python from 0, so a position is clear only beside a single covariate.
    if name not in covariates and (name in _UNSPECIFIC or (name in ("1", "2") and len(covariates) == 1)):
        return first_coefficient(options)
    if name not in covariates and set(name.split("_")) <= set(covariates):
        return _coefficient(name.replace("_", ":"), options)
    if all(part.startswith(covariates) for part in name.split(":")):  # R puts a level after the name
        return _coefficient(name, options)
    if name.isdigit():
        return " or ".join(_coefficient(each, options) for each in ("Intercept", *covariates))
    return None


def _coefficient(term: str, options: Options) -> str:
    """A column whose labels are listed in the study has its second level's, as R would print it."""
    column = str(written_columns(options.context.source.document).get(term))
    listed = re.search(r"""(?:c\(|\[)((?:["'][^"']*["'],? *){2,})""", column)
    if listed and options.given.get("procedure") not in ("t_test", "welch"):
        labels = sorted(re.findall(r"""["']([^"']*)["']""", listed[1]), key=str.casefold)
        return f'coef["{term}[{labels[1]}]"]'
    return f'coef["{term}"]' if ":" in term else f"coef.{term}"


def written_columns(study: Mapping[str, Any]) -> dict[str, Any]:
    """Of a study that may yet have faults."""
    sections = (each for key in ("fixed", "data") if isinstance(each := study.get(key), Mapping))
    return {name: item for each in sections for name, item in each.items()}


def _covariates(options: Options) -> tuple[str, ...]:
    """The names on the right of the ~, but for functions and random effects."""
    right = _RANDOM.sub("", str(options.given.get("formula")).partition("~")[2])
    return tuple(dict.fromkeys(each[1] for each in re.finditer(rf"({NAME})(\s*\()?", right) if not each[2]))


def _fitted(options: Options) -> list[str]:
    """What may follow `fit.` in this method."""
    family = options.given.get("family")
    if isinstance(family, Mapping):
        return list(family.get("parameters", ()))
    known = FAMILIES.get(as_choice(str(family)))
    own = [*(each.name for each in known.estimated), *known.derived] if known else ["mean", "sd"]
    return [*own, *_OF_PROCEDURES]
