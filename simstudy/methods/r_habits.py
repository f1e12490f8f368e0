"""What someone who knows R types for a method: accepted where it has one meaning, and otherwise rewritten.

A refusal gives the keys to type. Reading then goes on as if they had been typed, so that the user learns of
every fault at once.
"""

import re
from collections.abc import Mapping
from typing import Any

from simstudy.design.surv import split_arguments
from simstudy.expressions.parse import NAME
from simstudy.families.binomial import Successes
from simstudy.families.registry import DISTRIBUTIONS, FAMILIES
from simstudy.methods.options import Options, as_choice
from simstudy.methods.registry import KINDS

_LM = "family: normal; estimator: ols"
# R's functions and families, and the everyday names of models, in lower case and without . _ or -.
_MODELS = {
    "lm aov anova ancova ols linear linearregression regression gaussian glm": _LM,
    "lmer lme lmm mixed mixedmodel": "family: normal",
    "logistic logit logisticregression glmer glmm": "family: binomial",
    "probit": "family: binomial; link: probit",
    "logistf firth": "family: binomial; estimator: firth",
    "quasibinomial": "family: binomial; estimator: quasi",
    "quasipoisson": "family: poisson; estimator: quasi",
    "glmnb negbin nbinom nbinom2 negbinomial nb": "family: negative_binomial",
    "zeroinfl zip": "family: zero_inflated_poisson",
    "zinb": "family: zero_inflated_negative_binomial",
    "polr clm": "family: ordinal",
    "multinom": "family: categorical",
    "survreg": "family: weibull",
    "gee geeglm": "family: normal; estimator: gee; correlation: exchangeable(COLUMN)",
    "coxph": "procedure: cox",
    "survfit km kaplanmeier": "procedure: kaplan_meier",
    "survdiff logrank": "procedure: log_rank",
    "t ttest student": "procedure: t_test",
    "welchttest": "procedure: welch",
    "wilcox wilcoxtest mannwhitney": "procedure: wilcoxon",
    "kruskal kruskaltest": "procedure: kruskal_wallis",
    "chisq chisqtest chisquared proptest": "procedure: chi_square",
    "fishertest": "procedure: fisher",
    "cor cortest": "procedure: pearson",
    "shapirotest": "procedure: shapiro",
    "rma": "procedure: meta_analysis; variance: COLUMN",
}
_REMARKS = {"t.test": ". R's t.test is procedure: welch unless var.equal is true"}
# Keys under which people name a model. The first two are ours.
_NAMING = ("family", "procedure", "model", "method", "type", "analysis", "fit", "test", "function")
# Arguments of R's functions, with our keys. {} is the value.
_ARGUMENTS = {
    "cluster clusters id": "se: cluster({})",
    "status censor censoring": "event: {}",
    "weight": "weights: {}",
    "exposure": "offset: log({})",
    "nAGQ": "quadrature: {}",
    "R B nboot": "interval: bootstrap; resamples: {}",
}
_ADVICE = {
    "data": "a method is given each replicate's data, so leave this out",
    "paired": "leave this out, and test the differences, as in formula: I(after - before) ~ 1",
    "var.equal var_equal equal_var": "leave this out: t_test pools the variances, and welch does not",
    "REML reml": "write estimator: reml, which is the default, or estimator: ml",
    "corstr": "write the correlation with its clusters, as in correlation: exchangeable(id)",
    "alpha conf.level": "this is set for the whole study, as level: 0.95 for tests at 5%",
    "alternative": "tests are two-sided, so leave this out. For one side, add to the study "
    "measures: {one_sided: mean(p_value < 0.1 and estimate > 0)}",
    "na.action missing": "incomplete rows are left out, as in R. To impute them, use the key impute",
}
_OF_PROCEDURES = ("survival", "rmst", "correlation", "tau")  # what may follow fit. besides a parameter
_TERM = rf"(?:{NAME})(?::(?:{NAME}))*"
# As in fit.x, beta_x, coef$x, coef(x), fit.coef["x"] and coef(fit)[2].
_GUESS = re.compile(
    rf"""(?<![\w.`"'])(?P<head>(?:(?:fit|model)[.$])?(?:coef\w*?|fixef|params|beta|b)(?:\(\w*\))?|fit|model)
    (?:[.$_](?P<after>{_TERM})|\[\[?["']?(?P<index>\(Intercept\)|[\w.:]+)["']?]]?|\(["']?(?P<call>[\w.:]+)["']?\))
    (?![\w.\[(])""",
    re.VERBOSE,
)


def read_habits(options: Options) -> None:
    """Put a method's keys into our words, noting as faults those that the user has to change."""
    family = options.given.get("family")
    parameters = family.get("parameters", ()) if isinstance(family, Mapping) else ()  # which are keys too
    for key in _NAMING:
        if isinstance(options.given.get(key), str) and key not in parameters:
            _model(options, key)
    for key in [key for key in options.given if key not in parameters]:
        if keys := _looked_up(_ARGUMENTS, key):
            _replace(options, key, _keys(keys.format(options.given[key])))
        elif advice := _looked_up(_ADVICE, key):
            options.take(key)
            options.refuse(key, advice)
    if isinstance(options.given.get("formula"), str):
        _bar(options)
        _successes(options)
        _coefficients(options)


def first_coefficient(options: Options) -> str:
    """An estimate to show as an example."""
    return f"coef.{next(iter(_covariates(options)), 'Intercept')}"


def _looked_up(table: Mapping[str, str], word: str) -> str | None:
    return next((value for words, value in table.items() if word in words.split()), None)


def _keys(text: str) -> dict[str, Any]:
    return dict(pair.split(": ", 1) for pair in text.split("; "))


def _replace(options: Options, key: str, keys: Mapping[str, Any], remark: str = "") -> None:
    """Refuse a line, and give those that replace it. Keys that the method has already stay as they are."""
    typed = options.given.pop(key)
    new = {name: value for name, value in keys.items() if name not in options}
    lines = " and ".join(f'"{name}: {value}"' for name, value in new.items())
    advice = f'in place of "{key}: {typed}", write {lines}' if new else f'leave out "{key}: {typed}"'
    options.problems.add(options.place(key), advice + remark)
    options.given.update({name: value for name, value in new.items() if "COLUMN" not in value})


def _model(options: Options, key: str) -> None:
    """As in `family: gaussian`, `model: lm(y ~ x)` and `family: binomial(link="probit")`."""
    given, text = options.given, options.given[key].strip()
    if key == "test" and given.keys() & _NAMING[:2]:
        return
    call = re.fullmatch(r"(?:\w+::)?([\w. -]+?)\s*(?:\((.*)\))?", text)
    if not call:
        if key in _NAMING[2:] and "~" in text:
            _replace(options, key, {"formula": text})
        return
    name = as_choice(call[1])
    if name in FAMILIES:
        keys = {"family": name}
    elif any(kind.key == "procedure" and name in kind.names for kind in KINDS):
        keys = {"procedure": name}
    elif key == "family" and name in DISTRIBUTIONS:
        return
    elif found := _looked_up(_MODELS, re.sub(r"[._]", "", name)):
        keys = _keys(found)
    else:
        return
    if keys.get(key) == name and call[2] is None:
        return
    for argument in filter(None, split_arguments(call[2] or "")):
        word, _, value = (part.strip(" \"'") for part in argument.rpartition("="))
        if "~" in argument:
            keys["formula"] = argument
        elif word in ("family", "link") or (not word and key == "family"):
            keys[word or "link"] = value
    family = given["family"] if key != "family" and "family" in given else keys.get("family")
    plain = "|" not in keys.get("formula", str(given.get("formula"))) and not given.keys() & {
        "random",
        "correlation",
    }
    if keys.get("estimator") == "ols" and not (
        family == "normal" and plain and "link" not in {*keys, *given}
    ):
        del keys["estimator"]
    _replace(options, key, keys, _REMARKS.get(name, ""))
    if "(" in text and key != "family" and "family" in keys:
        _model(options, "family")  # which the call may have given in R's words


def _bar(options: Options) -> None:
    """nlme has the random effects under a key, and ivreg and zeroinfl have a second part after a bar."""
    formula = options.given["formula"]
    if isinstance(random := options.given.get("random"), str):
        del options.given["formula"]
        effects = random.strip("~() ") if "|" in random else f"1 | {random.strip('~ ')}"
        _replace(options, "random", {"formula": f"{formula} + ({effects})"}, " in place of the formula too")
    elif len(parts := split_arguments(formula, "|")) == 2 and all(parts):
        first, second = parts
        family = as_choice(str(options.given.get("family"))).removeprefix("zero_inflated_")
        keys, remark = {"formula": first, "instruments": f"~ {second}"}, ""
        if f"zero_inflated_{family}" in FAMILIES:
            keys = {"formula": first, "zero": f"~ {second}"}
            remark = f', with "family: zero_inflated_{family}"'
            options.given["family"] = f"zero_inflated_{family}"
        if re.fullmatch(NAME, second):
            remark += (
                f'. For a random intercept, write "formula: {first.removesuffix(" + 1")} + (1 | {second})"'
            )
        _replace(options, "formula", keys, remark)
        options.given.pop("instruments", None)  # which may not be what was meant


def _successes(options: Options) -> None:
    """`cbind(k, N - k) ~ x` is `k ~ x` with `trials: N`. Without either, a binomial row is one trial."""
    given = options.given
    family = FAMILIES.get(as_choice(str(given.get("family"))))
    if not isinstance(family, Successes) or family.name == "bernoulli" or "trials" in given:
        return
    pair = re.match(r"\s*cbind\s*\((.*)\)\s*(?=~)", given["formula"])
    if pair and len(counts := split_arguments(pair[1])) == 2:
        successes, failures = counts
        total = re.fullmatch(rf"([\w.]+)\s*-\s*{re.escape(successes)}", failures)
        simple = total and re.fullmatch(NAME, successes)
        given["trials"] = total[1] if total and simple else f"({successes}) + ({failures})"
        given["formula"] = given["formula"].replace(pair[0], f"{successes} ")
        if tests := given.get("tests"):
            given["tests"] = {name: text.replace(pair[0], f"{successes} ") for name, text in tests.items()}
    elif family.name == "binomial":
        given["trials"] = 1


def _covariates(options: Options) -> list[str]:
    """The names on the right of the ~, but for functions and random effects."""
    right = re.sub(r"\([^()]*\|[^()]*\)", "", str(options.given.get("formula")).partition("~")[2])
    return [found[1] for found in re.finditer(rf"({NAME})(\s*\()?", right) if not found[2]]


def _coefficients(options: Options) -> None:
    """Guesses at how an estimate names a coefficient."""
    covariates, estimates = _covariates(options), options.given.get("estimates", {})
    family = options.given.get("family")
    if isinstance(family, Mapping):
        fitted = [*family.get("parameters", ())]
    elif known := FAMILIES.get(as_choice(str(family))):
        fitted = [*(each.name for each in known.estimated), *known.derived]
    else:
        fitted = [*_OF_PROCEDURES, "mean", "sd"]
    taken = {*options.context.values, *(options.context.columns or ()), *options.context.later}

    def mended(guess: re.Match[str]) -> str:
        head, name = guess["head"], guess["after"] or guess["index"] or guess["call"]
        ours = head == "coef" and re.match(rf"""coef(\.({NAME})$|\[["'])""", guess[0])
        if ours or {guess[0], head} & taken or (head == "fit" and name in (*fitted, *_OF_PROCEDURES)):
            return guess[0]
        if name.lower().strip("()") == "intercept":
            return "coef.Intercept"
        if (name in ("slope", "2") and len(covariates) == 1) or (name == "2" and covariates):
            return first_coefficient(options)
        if name == "sigma" and "sd" in fitted:
            return "fit.sd"
        if all(part.startswith(tuple(covariates)) for part in name.split(":")):
            return f'coef["{name}"]' if ":" in name else f"coef.{name}"
        return guess[0]

    for name, text in estimates.items():
        if isinstance(text, str):
            alone = re.fullmatch(rf"\s*(?:exp\()?({NAME})\)?\s*", text)
            bare = alone and alone[1] in covariates
            new = re.sub(rf"({NAME})(?=\)?\s*$)", r"coef.\1", text) if bare else _GUESS.sub(mended, text)
            if new != text:
                place = options.place("estimates", name)
                options.problems.add(place, f'in place of "{text}", write "{name}: {new}"')
                options.given["estimates"] = {**options.given["estimates"], name: new}
