"""The keys of the everyday tests."""

from dataclasses import replace
from typing import Any

from simstudy.design.formula import Formula
from simstudy.expressions import Expression, FitReference
from simstudy.expressions.evaluate import has_reduction
from simstudy.inference.settings import USUAL_DF, Inference
from simstudy.methods.classical.correlation import CORRELATION, Correlation
from simstudy.methods.classical.estimator import Estimator, TestAlone
from simstudy.methods.classical.everyday_test import EverydayTest
from simstudy.methods.classical.t_test import TTest
from simstudy.methods.kind import Kind
from simstudy.methods.options import Options, as_choice
from simstudy.methods.protocol import Procedure
from simstudy.methods.read_inference import Offer, read_inference
from simstudy.methods.significance import row_name

_ONE_OR_TWO = range(2), "y ~ 1 for one sample, or y ~ arm for two. For pairs, write I(after - before) ~ 1"
_GROUPS = range(1, 100), "y ~ group"
# How many variables each takes on the right of the ~, and an example.
_FORMS = {
    **dict.fromkeys(("t_test", "welch", "wilcoxon"), _ONE_OR_TWO),
    **dict.fromkeys(("kruskal_wallis", "chi_square", "levene"), _GROUPS),
    **dict.fromkeys(("pearson", "spearman"), (range(1, 2), "y ~ x")),
    "fisher": (range(1, 2), "event ~ arm"),
    "shapiro": (range(100), "y ~ 1"),
}
_OFFERS = {
    "t_test": Offer(interval=("t", "wald"), df=USUAL_DF),
    "welch": Offer(interval=("t", "wald"), df="satterthwaite", df_rules=("satterthwaite",)),
    "pearson": Offer(interval=("fisher_z",)),
    "spearman": Offer(interval=("none",)),
}


def _read(options: Options) -> Procedure | None:
    name = as_choice(str(options.get("procedure")))
    if (formula := options.formula()) is None:
        return None
    counts, example = _FORMS[name]
    if len(formula.variables) not in counts or () not in formula.terms:
        options.refuse("formula", f"{name} takes a formula such as {example}")
        return None
    if name in _OFFERS:
        return _read_estimator(options, name, formula)
    if name == "wilcoxon":
        name = "rank_sum" if formula.variables else "signed_rank"
    return EverydayTest(formula, name)


def _read_estimator(options: Options, name: str, formula: Formula) -> Procedure:
    """With no `estimates` it has the obvious one, of which a simulation keeps only the test."""
    offer, of_means = _OFFERS[name], name in ("t_test", "welch")
    kind: type[Estimator[Any]] = TTest if of_means else Correlation
    if not of_means:
        label, node = "correlation", CORRELATION
    elif formula.variables:
        label, node = row_name(formula), FitReference("coef", formula.variables[0].label)
    else:
        label, node = "mean", FitReference("coef", "Intercept")
    obvious = {label: Expression(node, label, formula.place)}
    if "estimates" not in options and options.context.simulating:
        return TestAlone(formula, kind(Inference(obvious, df=offer.df), formula, name))
    if not of_means and options.take("df") is not None:
        options.refuse("df", f"{name} takes no df")
    if not of_means and options.resampled:
        offer = Offer(interval=("wald",))
    inference = read_inference(options, offer, None, formula.expressions[1:])
    for each in filter(has_reduction, inference.estimates.values() if options.inferring else ()):
        options.problems.add(
            each.place, f"{name} has no standard error for an average. Use a method with only estimates"
        )
    return kind(inference if "estimates" in options else replace(inference, estimates=obvious), formula, name)


CLASSICAL = [Kind(name, "procedure", _read, (name,)) for name in _FORMS]
