"""What someone who knows R types for a method: accepted where it has one meaning, and otherwise rewritten.

A refusal gives the keys to type. Reading then goes on as if they had been typed, so that the user learns of
every fault at once.
"""

import re
from collections.abc import Mapping
from contextlib import suppress

from simstudy.design.formula import parse_formula
from simstudy.design.surv import split_arguments
from simstudy.errors import InputError
from simstudy.expressions import Call, Literal, Name
from simstudy.expressions.parse import NAME
from simstudy.families.binomial import Successes
from simstudy.families.registry import DISTRIBUTIONS, FAMILIES
from simstudy.methods.options import Options, as_choice
from simstudy.methods.r_estimates import written_columns
from simstudy.methods.r_models import NAMING, read_model_name
from simstudy.methods.r_rewriting import is_same, keys_in, looked_up, rewrite
from simstudy.methods.read_inference import FEW_CLUSTERS, SANDWICHES

# Arguments of R's functions, with our keys. {} is the value.
_ARGUMENTS = {
    "cluster clusters id": "se: cluster({})",
    "status censor censoring": "event: {}",
    "ci confint": "interval: {}",
    "vcov": "se: {}",
    "weight": "= weights: {}",
    "exposure": "offset: log({})",
    "nAGQ": "= quadrature: {}",
    "R B nboot n_boot bootstrap": "resamples: {}",
    "vi": "= variance: {}",
    "sei": "= variance: ({})^2",
}
_HARTUNG_KNAPP = {"knha hksj hk": "= interval: hartung_knapp"}
_HETEROGENEITY = {
    "dl": "= estimator: dersimonian_laird",
    "pm": "= estimator: paule_mandel",
    "fe ee fixed": "= estimator: common",
}
# Keys with values of R's, and our lines.
_CHOICES = {
    "se": {"robust sandwich white": "se: hc3", "boot": "se: bootstrap"},
    "interval": {
        "percentile perc boot bca basic": "interval: bootstrap",
        "exact": "interval: clopper_pearson",
        **_HARTUNG_KNAPP,
    },
    "test": {"lrt likelihood_ratio": "= test: lr", "rao": "= test: score", **_HARTUNG_KNAPP},
    "estimator": {
        "lm least_squares iv tsls 2sls": "estimator: ols",
        "mle": "= estimator: ml",
        **_HETEROGENEITY,
    },
    "method": {"reml": "= estimator: reml", "ml": "= estimator: ml", **_HETEROGENEITY},
    "ddf": {"satterthwaite": "= df: satterthwaite", "kenward_roger": "= df: kenward_roger"},
    "robust": {"true": "se: hc3"},
    **{key: {"true": "= estimator: reml", "false": "= estimator: ml"} for key in ("REML", "reml")},
}
# Keys under which other programs name the two sides of a formula.
_RESPONSES = ("y", "yi", "response", "outcome", "dv", "variable", "time")
_TERMS = ("x", "group", "groups", "by", "treatment", "predictor", "predictors", "covariates", "mods")
_ADVICE = {
    "data": "a method is given each replicate's data, so leave this out",
    "paired": "leave this out, and test the differences, as in formula: I(after - before) ~ 1",
    "var.equal var_equal equal_var": "leave this out: t_test pools the variances, and welch does not",
    "alpha conf.level": "this is set for the whole study, as level: 0.95 for tests at 5%",
    "alternative": "tests are two-sided, so leave this out. For one side, add to the study "
    "measures: {one_sided: mean(p_value < 0.1 and estimate > 0)}, with < 0 for an effect below 0",
    "correct": "leave this out: no continuity correction is made",
}


def read_habits(options: Options) -> None:
    """Put a method's keys into our words, noting as faults those that the user has to change."""
    family = options.given.get("family")
    parameters = family.get("parameters", ()) if isinstance(family, Mapping) else ()  # which are keys too
    _own_function(options)
    for key in NAMING:
        if isinstance(options.given.get(key), str) and key not in parameters:
            read_model_name(options, key)
    if options.given.keys() & {"family", "procedure"} and "formula" not in options and not parameters:
        _sides(options)
    _imputation(options)
    _propensity(options)
    _clusters(options)
    if "id" in options and ("corstr" in options or options.given.get("estimator") == "gee"):
        _working_correlation(options)
    for key in [key for key in options.given if key not in parameters]:
        if key == "bootstrap" and options.given[key] is True:
            rewrite(options, key, {"interval": "bootstrap"})
        elif keys := looked_up(_ARGUMENTS, key):
            asks = "resamples" in keys and not options.given.keys() & {"interval", "se"}
            line = "interval: bootstrap; " * asks + keys.format(options.given[key])
            rewrite(options, key, keys_in(line), same=is_same(line))
        elif choice := looked_up(_CHOICES.get(key, {}), as_choice(str(options.given[key]))):
            other_bootstrap = as_choice(str(options.given[key])) in ("bca", "basic")
            remark = ". That is the percentile interval" * other_bootstrap
            rewrite(options, key, keys_in(choice), remark, same=is_same(choice))
        elif advice := looked_up(_ADVICE, key):
            options.take(key)
            options.refuse(key, advice)
    if isinstance(options.given.get("formula"), str):
        _strata(options)
        _formula(options)
        _successes(options)
        _tested_terms(options)


def _sides(options: Options) -> None:
    """`y: score` and `group: arm` are `formula: score ~ arm`."""
    given = options.given
    if response := next((key for key in _RESPONSES if key in given), None):
        terms: list[object] = []
        for key in [key for key in _TERMS if key in given]:
            terms += given[key] if isinstance(given[key], list) else [given[key]]
            rewrite(options, key, {})
        right = " + ".join(str(term).lstrip("~ ") for term in terms) or "1"
        rewrite(options, response, {"formula": f"{given[response]} ~ {right}"})


def _clusters(options: Options) -> None:
    """`se: cr2` and `cluster: g` are `se: cr2(g)`."""
    se = as_choice(str(options.given.get("se")))
    word = "cluster" if se in ("clustered", "robust") else se
    if "cluster" in options and f"{word}(COLUMN)" in SANDWICHES + FEW_CLUSTERS:
        rewrite(options, "se", {})
        rewrite(options, "cluster", {"se": f"{word}({options.given['cluster']})"})


def _working_correlation(options: Options) -> None:
    structure = str(options.given.get("corstr", "independence")).replace("independence", "independent")
    time = "COLUMN | " if structure in ("ar1", "unstructured") else ""
    if "corstr" in options:
        rewrite(options, "corstr", {})
    keys = {"correlation": f"{structure}({time}{options.given['id']})"}
    rewrite(options, "id", keys, ", where COLUMN numbers the visits" if time else "")


def _own_function(options: Options) -> None:
    """The file and the function's name go in one key, and the function names its own results."""
    given = options.given
    for key in [key for key in ("r", "R", "python", "file", "script", "source") if key in given]:
        if re.fullmatch(r".+\.(R|r|py):\w+", str(given[key])):
            rewrite(options, key, {"function": given[key]})
        elif re.fullmatch(r"[\w.]+", str(given.get("function", ""))):
            rewrite(options, "function", {"function": f"{given[key]}:{given['function']}"})
            rewrite(options, key, {})
    if isinstance(given.get("function"), str) and (estimates := options.take("estimates")):
        name = next(iter(estimates))
        in_r = ".r:" in given["function"].lower()
        result = "list(NAME = list(estimate = b, se = s))" if in_r else '{"NAME": {"estimate": b, "se": s}}'
        result = result.replace("NAME", name)
        options.refuse("estimates", f"leave this out: a function names its results, as in {result}")


def imputation_advice(options: Options, times: int = 20) -> str:
    """The key `impute` for the columns that have NA in them, each from the others of the formula."""
    columns = written_columns(options.context.source.document)
    used = [
        each for each in dict.fromkeys(re.findall(NAME, str(options.given.get("formula")))) if each in columns
    ]
    models = []
    for name in [name for name in used if re.search(r"\bNA\b", str(columns[name]))] or ["x"]:
        others = " + ".join(each for each in used if each != name) or "y"
        models.append(f"{name}: {{family: normal, formula: {name} ~ {others}}}")
    line = f"impute: {{times: {times}, columns: {{{', '.join(models)}}}}}"
    return f'each column to impute needs a model, as in "{line}". For a 0/1 column, the family is bernoulli'


def _imputation(options: Options) -> None:
    times = 20
    for key in [key for key in ("m", "imputations") if isinstance(options.given.get(key), int)]:
        times = options.whole(key, times, 2)
        options.take(key)
        options.refuse(key, "leave this out. The number of imputations is times, under impute")
    if not isinstance(options.given.get("impute", {}), Mapping):
        options.take("impute")
        options.refuse("impute", imputation_advice(options, times))
    for key in [key for key in ("missing", "na.action", "imputation", "mice") if key in options]:
        if re.search("omit|exclude|complete|listwise|drop", str(options.take(key))):
            options.refuse(key, "leave this out: incomplete rows are left out unasked, as in R")
        else:
            options.refuse(key, f"the key is impute, and {imputation_advice(options, times)}")


def _propensity(options: Options) -> None:
    for key in [key for key in ("propensity", "propensity_score", "ps", "ipw", "iptw") if key in options]:
        if model := re.fullmatch(rf"({NAME}) *~.*", str(options.given[key])):
            treated = model[1]
            keys = {
                "steps": f"{{ps: {{family: bernoulli, formula: {model[0]}}}}}",
                "weights": f"{treated}/ps.fit.p + (1 - {treated})/(1 - ps.fit.p)",
            }
            rewrite(options, key, keys, ", for inverse probability weights")
            options.take("weights")  # which cannot be read without the step


def _tested_terms(options: Options) -> None:
    """`test: a:b` names a term, but a test is of the formula against itself without that term."""
    given = options.given
    if not isinstance(given.get("test"), str) and not given.get("tests"):
        return
    try:
        formula = parse_formula(given["formula"], random=True)
    except InputError:  # which is noted where it is read
        return

    def without(text: object) -> str | None:
        parts = {part.strip() for part in str(text).split(":")}
        holders = [term for term in formula.terms if parts <= {each.label for each in term}]
        alone = len(holders) == 1 and len(holders[0]) == len(parts)
        return f"{given['formula']} - {text}" if alone else None

    for name, text in given.get("tests", {}).items():
        if reduced := without(text):
            options.problems.add(options.place("tests", name), f'in place of "{text}", write: {reduced}')
            given["tests"] = {**given["tests"], name: reduced}
    if "tests" not in given and (reduced := without(term := given.get("test"))):
        name = str(term).replace(":", "_")
        rewrite(options, "test", {"tests": f"{{{name}: {reduced}}}"})
        given["tests"] = {name: reduced}


def _strata(options: Options) -> None:
    """`+ strata(site, sex)` in a formula is `strata: site + sex`."""
    given = options.given
    found = re.search(rf"\s*\+\s*strata\(((?:{NAME})(?:, *(?:{NAME}))*)\)(?=\s*(\+|$))", given["formula"])
    if found and not given.keys() & {"strata", "tests"}:
        given.update(formula=given["formula"].replace(found[0], "", 1), strata=found[1].replace(",", " +"))


def _formula(options: Options) -> None:
    """nlme has the random effects under a key, and ivreg and zeroinfl have a second part after a bar."""
    formula = options.given["formula"]
    if isinstance(instruments := options.given.get("instruments"), str) and "~" not in instruments:
        rewrite(options, "instruments", {"instruments": f"~ {instruments}"})
    if isinstance(random := options.given.get("random"), str):
        effects = random.strip("~() ") if "|" in random else f"1 | {random.strip('~ ')}"
        rewrite(options, "random", {})
        rewrite(options, "formula", {"formula": f"{formula} + ({effects})"})
    elif pair := re.fullmatch(rf"\s*~\s*({NAME})\s*\+\s*({NAME})\s*", formula):  # as in cor.test
        symmetric = options.given.get("procedure") in ("pearson", "spearman")
        line = {"formula": f"{pair[2]} ~ {pair[1]}"}
        rewrite(options, "formula", line, ", with the response first", same=symmetric)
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
        rewrite(options, "formula", keys, remark)
        options.given.pop("instruments", None)  # which may not be what was meant


def split_cbind(formula: str) -> tuple[str, str] | None:
    """`cbind(k, N - k) ~ x` as `k ~ x`, and the trials `N`."""
    pair = re.fullmatch(r"\s*cbind\s*\((.*)\)\s*(~.*)", formula, re.DOTALL)
    if not pair or len(counts := split_arguments(pair[1])) != 2:
        return None
    successes, failures = counts
    total = re.fullmatch(rf"([\w.]+)\s*-\s*{re.escape(successes)}", failures)
    trials = total[1] if total and re.fullmatch(NAME, successes) else f"({successes}) + ({failures})"
    return f"{successes} {pair[2]}", trials


def _successes(options: Options) -> None:
    """Without `cbind` or `trials`, a binomial row is one trial."""
    given = options.given
    family = FAMILIES.get(as_choice(str(given.get("family"))))
    if not isinstance(family, Successes) or family.name == "bernoulli" or "trials" in given:
        return
    if counts := split_cbind(given["formula"]):
        given["formula"], given["trials"] = counts
        if tests := given.get("tests"):
            same = {name: split_cbind(text) for name, text in tests.items()}
            given["tests"] = tests | {
                name: own[0] for name, own in same.items() if own and own[1] == counts[1]
            }
    elif family.name == "binomial":
        given["trials"] = 1
        _refuse_more_trials(options)


def _refuse_more_trials(options: Options) -> None:
    """The response's own draw may show that a row is not one trial."""
    response = options.context.data.get(options.given["formula"].partition("~")[0].strip())
    if response and isinstance(call := response.root, Call) and call.function in DISTRIBUTIONS:
        with suppress(InputError):  # which is noted where the column is read
            trials = DISTRIBUTIONS[call.function].arguments(call).get("trials", Literal(1.0))
            if trials != Literal(1.0):
                shown = f"{trials.value:g}" if isinstance(trials, Literal) else "..."
                options.refuse(
                    "trials",
                    "the binomial family needs trials, unless each row is one. "
                    f"Add trials: {trials.name if isinstance(trials, Name) else shown}",
                )
