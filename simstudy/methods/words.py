"""Standard errors, intervals and tests in words, for the description of any kind that fits a model."""

from collections.abc import Collection

from simstudy.expressions import Call, Expression, FitReference
from simstudy.inference.settings import USUAL_DF, Inference, averaged_nodes
from simstudy.plan.description import Aims, Description, listed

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
    "log scale, as R gives, estimate what is inside the brackets."
)


def _standard_errors(inference: Inference) -> str:
    by = listed([each.text.strip() for each in inference.clusters])
    if inference.is_stacked:
        return (
            "sandwich standard errors of all the estimating equations stacked"
            + f", clustered by {by}" * bool(by)
        )
    known = ", taking the steps as known" * inference.after_steps
    if by:
        kind = "" if inference.se == "cluster" else f"{inference.se.upper()} "
        return f"{kind}standard errors clustered by {by}{known}"
    return (
        f"model-based standard errors{known}"
        if inference.se == "model"
        else f"{inference.se.upper()} robust standard errors{known}"
    )


def _averages_predictions(estimate: Expression) -> bool:
    return any(isinstance(node, FitReference) and node.prefix == "fit" for node in averaged_nodes(estimate))


def _is_exponential(estimate: Expression) -> bool:
    return isinstance(estimate.root, Call) and estimate.root.function == "exp"


def _averaging(inference: Inference, aims: Aims) -> tuple[list[str], dict[str, str]]:
    """Sentences on which standard error each average has, and the caveats."""
    estimates = inference.estimates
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
    by = " + ".join(each.text.strip() for each in inference.clusters)
    mend = "bootstrap" if not inference.can_stack else f"stacked({by})" if by else "stacked"
    return sentences, {name: _CONDITIONAL.format(mend) for name in plain if name in aims.sampled}


def described(
    subject: str, by: str, heading: list[str], inference: Inference, tests_zero: Collection[str], aims: Aims
) -> Description:
    """A model that is the `subject`, fitted `by` something, with its inference. `heading` is in short."""
    details, df = {"se": _standard_errors(inference)}, inference.df
    if inference.estimates:
        details["interval"] = _INTERVALS[inference.interval]
        if df is not None and df != USUAL_DF:
            details["interval"] += (
                f" on {_DEGREES[df] if isinstance(df, str) else df.text} degrees of freedom"
            )
    if any(name in aims.tested or name in tests_zero for name in inference.estimates):
        details["test"] = "t tests" if inference.test == "wald" and df else f"{_TESTS[inference.test]} tests"
    for name, reduced in inference.tests.items():
        kind = f"a {_TESTS[inference.nested_test]} test"
        kind = "an F test" if df and not inference.is_robust and inference.nested_test != "score" else kind
        details[f"tests.{name}"] = f"{kind} ({name}) against {reduced.text.strip()}"
    sentences, caveats = _averaging(inference, aims)
    if inference.interval in ("wald", "t") and inference.test == "wald":
        ratios = (name for name, each in inference.estimates.items() if _is_exponential(each))
        caveats = dict.fromkeys(ratios, _RATIO_SCALE) | caveats
    short = [
        *[f"{inference.se} SE"] * inference.is_robust,
        f"{inference.interval} interval",
        *[f"{inference.test} test"] * (inference.test != "wald"),
    ]
    return Description(
        subject,
        ", ".join([*heading, *short]),
        by,
        details,
        after=tuple(sentences),
        estimates={name: each.text for name, each in {**inference.estimates, **inference.scores}.items()},
        tests=tuple(inference.tests),
        nulls=dict.fromkeys(tests_zero, "0"),
        caveats=caveats,
        untested=()
        if "test" in details or inference.tests or inference.se == "none"
        else (*inference.estimates,),
    )
