"""The study in words, from its study file: data, estimands, methods, and a paragraph for a paper."""

from collections.abc import Mapping
from typing import Any

from simstudy.measures.digits import with_mcse
from simstudy.measures.registry import BUILT_IN
from simstudy.report.contents import Contents
from simstudy.report.tables import replicates_text, usual_measures
from simstudy.report.words import (
    POWER,
    REJECTIONS,
    SIZE,
    STATUS_RATES,
    UNKNOWN_NULL,
    counted,
    in_sentence,
    nominal,
    plain,
    series,
    shortened,
)
from simstudy.study.plan import default_interval, is_small_sample

_DEFINITIONS = {
    name: measure.definition for name, measure in BUILT_IN.items() if name not in STATUS_RATES
} | {
    SIZE: "the share of tests that reject where the hypothesis is true",
    POWER: "the share of tests that reject where the hypothesis is false",
    UNKNOWN_NULL: "the share of tests that reject, where it is not known whether their hypothesis is true. "
    "If a function tests the estimand against a value, state that value as the estimand's h0",
}
_ESTIMATORS = {
    "ml": "maximum likelihood",
    "ols": "least squares",
    "quasi": "quasi-likelihood",
    "firth": "Firth's penalised likelihood",
}
_INTERVALS = {
    "wald": "Wald intervals",
    "t": "t intervals",
    "wald_link": "Wald intervals on the link scale",
    "profile": "profile-likelihood intervals",
    "wilson": "Wilson intervals",
    "agresti_coull": "Agresti-Coull intervals",
    "clopper_pearson": "Clopper-Pearson intervals",
    "jeffreys": "Jeffreys intervals",
    "chi_square": "chi-square intervals",
}
_TESTS = {"wald": "Wald tests", "lr": "likelihood-ratio tests", "score": "score tests"}
_DESCRIBED = {"family", "formula", "estimator", "se", "interval", "test", "resampling", "resamples"}
_DESCRIBED |= {"estimates", "tests", "function", "fallback", "timeout"}
_AFTER_PEOPLE = ("bernoulli", "poisson", "tweedie", "weibull")
_LONGEST = 400


def _shown(value: Any) -> str:
    if isinstance(value, Mapping) and "factor" in value:
        return f"set by the factor {value['factor']}"
    return shortened(plain(value), _LONGEST)


def _option(method: Mapping[str, Any], key: str, default: str, names: Mapping[str, str], noun: str) -> str:
    value = method.get(key, default)
    return (
        f"{noun} {_shown(value)}"
        if isinstance(value, Mapping)
        else names.get(value.lower(), f"{value} {noun}")
    )


def _setting(key: str, value: Any) -> str:
    if key == "hold":
        return ", ".join(f"{name} held at {_shown(each)}" for name, each in value.items())
    text = _shown(value)
    return f"{key} {text}" if text.startswith("~") else f"{key} = {text}"


def _model(method: Mapping[str, Any]) -> str:
    family = method.get("family", "")
    if isinstance(family, Mapping):
        name = (
            f"the likelihood {family['function']}" if "function" in family else f"a family {_shown(family)}"
        )
    else:
        family = family.lower().replace("beta_", "beta-").replace("_", " ")
        name = f"the {family.title() if family in _AFTER_PEOPLE else family} model"
    extras = ", ".join(_setting(key, value) for key, value in method.items() if key not in _DESCRIBED)
    formula = method.get("formula", "")
    joint = " and a formula " if isinstance(formula, Mapping) else " "
    return f"{name}{joint}{_shown(formula)}" + f" ({extras})" * bool(extras)


def method_settings(contents: Contents, name: str) -> Mapping[str, Any]:
    """A method's keys in the study file. Estimates made elsewhere have none."""
    return dict(contents.study["methods"][name])


def _standard_errors(method: Mapping[str, Any]) -> str:
    se = method.get("se", "model")
    if isinstance(se, Mapping):
        return f"standard errors {_shown(se)}"
    if "(" in se:
        return f"standard errors clustered by {se.partition('(')[2].rpartition(')')[0].strip()}"
    return "model-based standard errors" if se.lower() == "model" else f"{se.upper()} robust standard errors"


def _intervals(method: Mapping[str, Any]) -> str:
    estimator = method.get("estimator", "ml")
    if isinstance(estimator, Mapping) and "interval" not in method:
        return "that estimator's default intervals"
    resampling, count = (
        _shown(method.get("resampling", "nonparametric")),
        _shown(method.get("resamples", 999)),
    )
    names = _INTERVALS | {"bootstrap": f"bootstrap intervals ({resampling}; resamples: {count})"}
    return _option(method, "interval", default_interval(str(estimator).lower()), names, "intervals")


def _nested_test(method: Mapping[str, Any]) -> str:
    se, estimator = method.get("se", "model"), method.get("estimator", "ml")
    if isinstance(se, Mapping) or isinstance(estimator, Mapping):
        return "a test"
    if se.lower() != "model":
        return "a Wald test"
    return "an F test" if is_small_sample(estimator.lower()) else "a likelihood-ratio test"


def is_nested_test(contents: Contents, estimand: str) -> bool:
    return any(estimand in method.get("tests", ()) for method in contents.study["methods"].values())


def method_text(contents: Contents, name: str) -> str:
    """What a method does, as a phrase. It is empty for estimates made elsewhere."""
    if not (method := method_settings(contents, name)):
        return ""
    fallback = f", and {method['fallback']} where that failed" if "fallback" in method else ""
    if "function" in method:
        return f"the Python function {_shown(method['function'])}{fallback}"
    parts, index = [_standard_errors(method)], contents.methods.index(name)
    if estimates := method.get("estimates"):
        parts.append(_intervals(method))
        if any(index in contents.methods_with(each, "rejection") for each in estimates):
            names = _TESTS | ({"wald": "t tests"} if parts[-1] == _INTERVALS["t"] else {})
            parts.append(_option(method, "test", "wald", names, "tests"))
    tests = method.get("tests", {})
    parts += [f"{_nested_test(method)} ({test}) against {formula}" for test, formula in tests.items()]
    fitted = _option(method, "estimator", "ml", _ESTIMATORS, "an estimator")
    return f"{_model(method)}, fitted by {fitted}, with {series(parts)}{fallback}"


def estimate_lines(contents: Contents, name: str) -> list[str]:
    estimates = method_settings(contents, name).get("estimates", {})
    return [f"{estimand} = {_shown(text)}" for estimand, text in estimates.items()]


def factor_rows(contents: Contents) -> dict[str, str]:
    """Each factor's levels, and each constant's value."""
    varied = {factor.name: factor.levels for factor in contents.factors}
    first = {**contents.scenarios[0].factors, **contents.study.get("constants", {})}
    levels = {name: varied.get(name, [first.get(name)]) for name in [*contents.manifest.factors, *first]}
    shown = {name: [_shown(each) for each in values if each is not None] for name, values in levels.items()}
    return {
        name: ", ".join(each if len(each) <= 12 else [*each[:8], "…", each[-1]])
        for name, each in shown.items()
    }


def data_rows(contents: Contents) -> dict[str, list[str]]:
    """The lines that make the data, under what is done with them."""
    study, found = contents.study, {}
    if covariates := study.get("covariates"):
        how = "resampled in every replicate" if covariates.get("resample") else "the same in every replicate"
        columns = series(covariates.get("columns") or ["its columns"])
        found[f"Covariates, {how}, came from"] = [f"{covariates['file']}: {columns}"]
    for key, title in (
        ("fixed", "Once for all replicates, we generated"),
        ("data", "In each replicate, we generated"),
    ):
        if lines := study.get(key):
            found[title] = [
                f"data by {text}" if name == "function" else f"{name} = {_shown(text)}"
                for name, text in lines.items()
            ]
    return found


def truth_text(contents: Contents, estimand: str) -> str:
    stated = contents.study.get("estimands", {}).get(estimand)
    truth = stated.get("truth") if isinstance(stated, Mapping) else stated
    if truth is None:
        return ""
    if "truth" in contents.manifest.estimates_from.get("columns", ()):
        return f"in the column {truth}"
    if not isinstance(truth, Mapping):
        return _shown(truth)
    text = (
        f"the population average of {truth['average']}"
        if "average" in truth
        else f"the large-sample limit of {truth['limit']}"
    )
    values = sorted(
        {(each["value"], each["mcse"]) for s in contents.scenarios if (each := s.truths.get(estimand))}
    )
    ends = dict.fromkeys("{} ± {}".format(*with_mcse(*each)) for each in values[:1] + values[-1:])
    return f"{text}, simulated as {' to '.join(ends)} (Monte Carlo SE)"


def tested_text(contents: Contents, estimand: str) -> str:
    """The value that an estimand is known to be tested against, and by whom if not by all that test it."""
    testing, known = contents.methods_with(estimand, "rejection"), contents.testers(estimand)
    names = [contents.methods[method] for method in testing if known[method]]
    some = f" by {series(names)}" * (len(names) < len(testing))
    return f"tested against {_shown(contents.h0(estimand) or 0)}{some}" if names else ""


def measures_used(contents: Contents) -> dict[str, str]:
    """With their definitions."""
    used = {name for estimand in contents.subjects for name in usual_measures(contents, estimand)}
    return {name: text for name, text in (_DEFINITIONS | dict(contents.own_measures)).items() if name in used}


def _design(contents: Contents) -> list[str]:
    study, rows, varied = contents.study, factor_rows(contents), [each.name for each in contents.factors]
    count, sentences = len(contents.scenarios), []
    if varied:
        levels = series([f"{name} ({rows[name]})" for name in varied])
        sentences.append(f"We varied {levels}, in {counted(count, 'scenario')}.")
    if held := [f"{name} = {value}" for name, value in rows.items() if name not in varied]:
        sentences.append(f"We set {series(held, 30)}.")
    if "exclude" in study:
        sentences.append(f"Scenarios where {_shown(study['exclude'])} were left out.")
    sentences += [f"{title} {'; '.join(lines)}." for title, lines in data_rows(contents).items()]
    rule = study.get("replicates")
    size = f"{'Each scenario' if count > 1 else 'The study'} had {replicates_text(contents)}"
    if isinstance(rule, Mapping):
        targets = series([f"{plain(value)} for {in_sentence(name)}" for name, value in rule["mcse"].items()])
        unmet = sum(bool(each.unmet) for each in contents.scenarios)
        size += f", aiming at Monte Carlo standard errors of at most {targets}"
        size += f", which {counted(unmet, 'scenario')} did not reach" * bool(unmet)
    return [*sentences, f"{size}."]


def _method_sentences(contents: Contents, name: str) -> str:
    """The estimates are given where they differ between methods, for nothing else may tell those apart."""
    stated = [method.get("estimates", {}) for method in contents.study["methods"].values()]
    own = [
        f"{estimand} as {_shown(text)}"
        for estimand, text in method_settings(contents, name).get("estimates", {}).items()
        if any(other.get(estimand, text) != text for other in stated)
    ]
    return f"The method {name} used {method_text(contents, name)}." + f" It estimated {series(own)}." * bool(
        own
    )


def methods_paragraph(contents: Contents) -> str:
    """A draft of a paper's account of the study."""
    manifest, level = contents.manifest, contents.manifest.level
    truths = {name: truth_text(contents, name) for name in contents.estimands}
    for name, text in truths.items():
        if text and (tested := tested_text(contents, name)):
            truths[name] += f", {tested}"
    estimands = [
        f"{name} (true value {text})" if text else name
        for name, text in truths.items()
        if not is_nested_test(contents, name)
    ]
    sentences = _design(contents)
    if estimands:
        sentences.append(
            f"The {'estimands were' if estimands[1:] else 'estimand was'} {series(estimands, 30)}."
        )
    if contents.manifest.is_simulated:
        if len(contents.methods) > 1:
            sentences.append(f"Every data set was analysed by {len(contents.methods)} methods.")
        sentences += [_method_sentences(contents, name) for name in contents.methods]
    else:
        sentences.append(
            f"The {'methods were' if contents.methods[1:] else 'method was'} {series(contents.methods, 50)}."
        )
    used = measures_used(contents)
    names = {
        "se_ratio": "the ratio of the model SE to the empirical SE",
        "coverage": f"coverage of {nominal(level)} intervals",
    } | {name: f"the {in_sentence(name)} at the {nominal(1 - level)} level" for name in REJECTIONS}
    if measures := [names.get(name, in_sentence(name)) for name in used]:
        sentences.append(f"We report {series(measures)}, with Monte Carlo standard errors.")
    failed, boundary, infinite = (
        contents.counts(f"{name}_rate").sum() for name in ("failure", "boundary", "infinite")
    )
    fell_back = contents.fallbacks.sum()
    count = f"{failed + fell_back:,}" if failed or fell_back else "none"
    sentences.append(f"Of {counted(contents.fits.sum(), 'fit')}, {count} failed.")
    if fell_back:
        sentences.append(f"In {fell_back:,} of those the method's fallback stood in, and its results count.")
    sentences += [f"A method's measures leave out its {'other ' * bool(fell_back)}failed fits."] * bool(
        failed
    )
    if boundary:
        sentences.append(f"We kept {counted(boundary, 'fit')} on a boundary of the parameter space.")
    if infinite:
        sentences.append(
            f"Infinite estimates, from {counted(infinite, 'fit')}, were left out of means and variances only."
        )
    software = f"simstudy {manifest.versions.get('simstudy', '')}"
    if contents.manifest.is_simulated:
        return " ".join([*sentences, f"The study was run with {software}, with seed {manifest.seed}."])
    return " ".join([*sentences, f"The estimates were summarised with {software}."])
