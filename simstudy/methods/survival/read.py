"""The keys of cox, kaplan_meier and log_rank."""

from simstudy.design.formula import Formula
from simstudy.expressions import FitReference, own_references
from simstudy.inference.settings import Inference
from simstudy.methods.kind import Kind
from simstudy.methods.options import Options
from simstudy.methods.read_inference import Offer, read_clusters, read_inference, read_weights
from simstudy.methods.survival.cox import Cox
from simstudy.methods.survival.fitted import with_intercept
from simstudy.methods.survival.kaplan_meier import KaplanMeier
from simstudy.methods.survival.log_rank import LogRank
from simstudy.methods.survival.spec import SurvivalSpec

_ROBUST = ("hc0", "cluster(COLUMN)", "cr0(COLUMN)")


def _spec(options: Options, formula: Formula, *keys: str) -> SurvivalSpec:
    columns = {
        key: found
        for key in ("event", "entry", *keys)
        if key != "strata" and (found := options.expression(key))
    }
    if "strata" not in keys or (strata := options.get("strata")) is None:
        return SurvivalSpec(formula, columns)
    # As in a formula, a + b is each combination of a and b.
    text = str(strata) if "(" in str(strata) else str(strata).replace("+", ":")
    return SurvivalSpec(formula, columns, read_clusters(options, "strata", text))


def _read_cox(options: Options) -> Cox | None:
    if (formula := options.formula(offset=True)) is None:
        return None
    if not formula.variables:
        options.refuse(
            "formula", "a Cox model needs a covariate, as in time ~ arm. For one curve, use kaplan_meier"
        )
    spec = _spec(options, with_intercept(formula), "weights", "strata")
    choices = ("model", *_ROBUST, "stacked", "stacked(COLUMN)")
    offer = Offer(
        se=tuple(dict.fromkeys(["hc0" if "weights" in spec.columns else "model", *choices])),
        interval=("wald", "t", "wald_link", "profile"),
        test=("wald", "lr", "score"),
        nested="lr",
    )
    given = [*spec.formula.expressions[1:], *spec.strata]
    inference = read_inference(options, offer, spec.formula, given)
    return Cox(inference, spec, options.choice("ties", ("efron", "breslow"), "efron"))


def _kaplan_meier_objection(inference: Inference, choice: str) -> str | None:
    if choice.startswith("cluster") and inference.after_steps:
        return "would be stacked with the steps, which Kaplan-Meier curves cannot be"
    for each in inference.estimates.values() if choice == "wald_link" else ():
        if not (isinstance(each.root, FitReference) and each.root.name == "survival"):
            return f'is for fit.survival(...) alone, on the log(-log) scale, but this is "{each.text}"'
    return None


def _read_kaplan_meier(options: Options) -> KaplanMeier | None:
    if (formula := options.formula()) is None:
        return None
    spec = _spec(options, formula, "weights")
    read_weights(options)
    offer = Offer(("model", *_ROBUST), ("wald", "t", "wald_link"), objection=_kaplan_meier_objection)
    inference = read_inference(options, offer, None, formula.expressions[1:])
    for each in (*inference.estimates.values(), *inference.scores.values()):
        found = own_references(each)
        if not found or any(
            (n.prefix, n.category) != ("fit", None) or n.name not in ("survival", "rmst") for n in found
        ):
            advice = "fit.survival(time=3, arm=1) and fit.rmst(time=3, arm=1)"
            options.problems.add(each.place, f"what Kaplan-Meier curves give is written as in {advice}")
    return KaplanMeier(inference, spec)


def _read_log_rank(options: Options) -> LogRank | None:
    if (formula := options.formula()) is None:
        return None
    if not formula.variables:
        options.refuse("formula", "name the groups to compare, as in time ~ arm")
    return LogRank(formula, _spec(options, formula, "strata"))


SURVIVAL = [
    Kind("a Cox model", "procedure", _read_cox, ("cox",)),
    Kind("kaplan_meier", "procedure", _read_kaplan_meier, ("kaplan_meier",)),
    Kind("the log-rank test", "procedure", _read_log_rank, ("log_rank",)),
]
