"""Standard errors, intervals and tests in words, for the description of any kind that fits a model."""

from collections.abc import Collection, Iterator, Sequence

from simstudy.design.formula import Formula
from simstudy.expressions import Expression, FitReference
from simstudy.inference.scale import log_scale_of
from simstudy.inference.settings import USUAL_DF, Inference, averaged_nodes
from simstudy.plan.description import FROM_SE, Aims, Description, listed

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
    "hartung_knapp": "Hartung-Knapp intervals",
}
_TESTS = {"wald": "Wald", "lr": "likelihood-ratio", "score": "score"}
_DEGREES = {
    "satterthwaite": "Satterthwaite's",
    "kenward_roger": "Kenward and Roger's",
    "residual": "the residual",
}
_CONDITIONAL = (
    "Its SE takes the covariates as given, as in R and Stata, but the truth is the population's. "
    "With se: {} it includes the variance of averaging over them."
)
_RATIO_SCALE = (
    "The interval and test of exp(...) are the delta method's, on the ratio's own scale. For those on the "
    "log scale, as R gives, leave out the key interval."
)


def _standard_errors(inference: Inference) -> str:
    by = listed([each.text.strip() for each in inference.clusters])
    if inference.is_stacked:
        stacked = "sandwich standard errors of all the estimating equations stacked"
        return f"{stacked}, clustered by {by}" if by else stacked
    known = ", taking the steps as known" if inference.after_steps else ""
    if by:
        kind = "" if inference.se == "cluster" else f"{inference.se.upper()} "
        return f"{kind}standard errors clustered by {by}{known}"
    kind = "model-based" if inference.se == "model" else f"{inference.se.upper()} robust"
    return f"{kind} standard errors{known}"


def _averages_predictions(estimate: Expression) -> bool:
    return any(isinstance(node, FitReference) and node.prefix == "fit" for node in averaged_nodes(estimate))


def _with_formula(inference: Inference) -> dict[str, Expression]:
    return {name: each for name, each in inference.estimates.items() if not inference.without_formula(each)}


def _averaging(inference: Inference, aims: Aims) -> tuple[list[str], dict[str, str]]:
    """Sentences on which standard error each average has, and the caveats."""
    estimates = _with_formula(inference)
    stacked = [name for name, each in estimates.items() if inference.includes_averaging(each)]
    plain = [name for name, each in estimates.items() if name not in stacked and _averages_predictions(each)]
    sentences = []
    if plain:
        sentences.append(
            f"For {listed(plain)}, the standard error was the delta method's, given the covariates."
        )
    if stacked:
        sentences.append(
            f"For {listed(stacked)}, the standard error was a sandwich of the fit and the averaging."
        )
    lacking = [name for name in inference.estimates if name not in estimates]
    if lacking and inference.se != "none":
        sentences.append(f"For {listed(lacking)}, there was no formula for a standard error.")
    by = " + ".join(each.text.strip() for each in inference.clusters)
    mend = "bootstrap" if not inference.can_stack else f"stacked({by})" if by else "stacked"
    return sentences, {name: _CONDITIONAL.format(mend) for name in plain if name in aims.sampled}


def _details(inference: Inference, tested: Collection[str]) -> dict[str, str]:
    details, df = {"se": _standard_errors(inference)}, inference.df
    if inference.estimates:
        details["interval"] = _INTERVALS[inference.interval]
        if df is not None and df != USUAL_DF:
            rule = _DEGREES[df] if isinstance(df, str) else df.text
            details["interval"] += f" on {rule} degrees of freedom"
    if any(name in tested for name in inference.estimates):
        details["test"] = "t tests" if inference.test == "wald" and df else f"{_TESTS[inference.test]} tests"
    by_f = df and not inference.is_robust and inference.nested_test != "score"
    for name, reduced in inference.tests.items():
        kind = "an F test" if by_f else f"a {_TESTS[inference.nested_test]} test"
        details[f"tests.{name}"] = f"{kind} ({name}) against {reduced.text.strip()}"
    return details


def _in_short(inference: Inference) -> Iterator[str]:
    if inference.is_robust:
        yield f"{inference.se} SE"
    yield f"{inference.interval} interval"
    if inference.test != "wald":
        yield f"{inference.test} test"


def describe_model(
    subject: str, by: str, heading: list[str], inference: Inference, tests_zero: Collection[str], aims: Aims
) -> Description:
    """A model that is the `subject`, fitted `by` something, with its inference. `heading` is in short."""
    details = _details(inference, {*aims.tested, *tests_zero})
    sentences, caveats = _averaging(inference, aims)
    ratios = [name for name, each in inference.estimates.items() if log_scale_of(each.root)]
    if inference.own_scale:
        caveats = dict.fromkeys(ratios, _RATIO_SCALE) | caveats
    elif ratios and inference.interval in ("wald", "t", "hartung_knapp") and inference.se != "none":
        sentences.append(f"For {listed(ratios)}, Wald and t inference was on the log scale.")
    lacks_h0 = "test" not in details and not inference.tests and inference.se != "none"
    return Description(
        subject,
        ", ".join([*heading, *_in_short(inference)]),
        by,
        details,
        after=tuple(sentences),
        estimates={name: each.text for name, each in {**inference.estimates, **inference.scores}.items()},
        tests=tuple(inference.tests),
        nulls=dict.fromkeys(tests_zero, "0"),
        caveats=caveats,
        untested=tuple(_with_formula(inference)) if lacks_h0 else (),
        interval_uses_se=inference.interval in FROM_SE,
    )


def offset_words(formula: Formula) -> list[str]:
    """Those given under the key `offset`, which the formula's text does not show."""
    return [f"offset = {each.text}" for each in formula.offsets if each.text not in formula.text]


def with_settings(text: str, settings: Sequence[str]) -> str:
    """As in "time ~ arm (event = died)"."""
    return f"{text} ({', '.join(settings)})" if settings else text
