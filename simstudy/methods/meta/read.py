"""The keys of a meta-analysis."""

from dataclasses import replace

from simstudy.inference.settings import Inference
from simstudy.methods.kind import Kind
from simstudy.methods.meta.procedure import ESTIMATORS, MetaAnalysis
from simstudy.methods.options import Options
from simstudy.methods.read_inference import FEW_CLUSTERS, SANDWICHES, Offer, read_inference
from simstudy.methods.read_linear import check_references, linear_formula


def _objection(inference: Inference, choice: str) -> str | None:
    if choice == "hartung_knapp" and inference.is_robust:
        return "rescales the model's se, so it takes no other"
    return None


_OFFER = Offer(
    se=("model", *SANDWICHES, *FEW_CLUSTERS),
    interval=("wald", "t", "hartung_knapp"),
    nested="wald",
    objection=_objection,
)


def _read(options: Options) -> MetaAnalysis | None:
    formula, variance = linear_formula(options), options.expression("variance")
    estimator = options.choice("estimator", ESTIMATORS, "reml")
    if "variance" not in options:
        options.refuse("variance", "name each study's sampling variance, as in variance: v or variance: se^2")
    if formula is None or variance is None:
        return None
    inference = read_inference(options, _OFFER, formula, [*formula.expressions[1:], variance])
    if inference.interval == "hartung_knapp":
        inference = replace(inference, df="residual")
    check_references(options, inference, "mean", {} if estimator == "common" else {"tau": ()})
    return MetaAnalysis(inference, formula, variance, estimator)


META_ANALYSIS = Kind("a meta-analysis", "procedure", _read, ("meta_analysis",))
