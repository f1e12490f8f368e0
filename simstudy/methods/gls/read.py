"""The keys of generalised least squares."""

from simstudy.expressions import names
from simstudy.inference.settings import Inference
from simstudy.methods.correlation_structure import SANDWICHES, correlation_offered, read_correlation
from simstudy.methods.gls.procedure import ESTIMATORS, Gls
from simstudy.methods.kind import Kind
from simstudy.methods.options import Options, as_choice
from simstudy.methods.read_inference import Offer, read_inference, read_weights
from simstudy.methods.read_linear import check_references, linear_formula


def _objection(inference: Inference, choice: str) -> str | None:
    if choice == "lr" and inference.estimates:
        return "is here for tests alone, as in tests: {effect: y ~ 1}, in a method with no estimates"
    return None


_OFFER = Offer(
    se=("model", *SANDWICHES),
    interval=("t", "wald"),
    test=("wald", "lr"),
    df="satterthwaite",
    df_rules=("satterthwaite", "kenward_roger"),
    nested="wald",
    objection=_objection,
)


def _read(options: Options) -> Gls | None:
    if as_choice(str(options.get("family"))) != "normal":
        options.refuse("correlation", "outside the normal family, a correlation needs estimator: gee")
        return None
    weights = read_weights(options)
    formula, correlation = linear_formula(options), read_correlation(options)
    estimator = options.choice("estimator", [*ESTIMATORS, "gee"], "reml")
    options.choice("link", ["identity"], "identity")
    if formula is None or correlation is None:
        return None
    given = [*formula.expressions[1:], *correlation.expressions, *filter(None, [weights])]
    inference = read_inference(options, _OFFER, formula, given)
    unstructured = correlation.structure == "unstructured"
    if inference.df == "kenward_roger" and not (unstructured and estimator == "reml"):
        options.refuse("df", "kenward_roger needs reml, and an unstructured correlation or random effects")
    if inference.nested_test == "lr" and "df" in options:
        options.refuse("df", "a likelihood ratio is referred to chi-square, so it takes no df")
    time = tuple(names(*correlation.expressions[1:])[:1]) if unstructured else ()
    check_references(options, inference, "mean", {"sd": time, **correlation_offered(correlation)})
    return Gls(inference, correlation, formula, estimator, weights)


GLS = Kind("generalised least squares", "family", _read, claims=lambda options: "correlation" in options)
