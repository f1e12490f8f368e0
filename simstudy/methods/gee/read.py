"""The keys of GEE."""

from dataclasses import replace

from simstudy.families.registry import FAMILIES
from simstudy.methods.correlation_structure import SANDWICHES, correlation_offered, read_correlation
from simstudy.methods.gee.procedure import Gee
from simstudy.methods.kind import Kind
from simstudy.methods.likelihood.read import read_model
from simstudy.methods.options import Options, as_choice
from simstudy.methods.read_inference import Offer, read_inference
from simstudy.methods.read_linear import check_references

_FAMILIES = ("normal", "bernoulli", "binomial", "poisson", "gamma")
_OFFER = Offer(se=(*SANDWICHES, "model"), nested="wald", cr2_df=None)


def _read(options: Options) -> Gee | None:
    formula, correlation = options.formula(offset=True), read_correlation(options)
    if (name := as_choice(str(options.get("family")))) not in _FAMILIES:
        options.refuse("estimator", f"gee is for the families {', '.join(_FAMILIES)}")
        return None
    if formula is None or correlation is None:
        return None
    for key in ("hold", "sd"):
        if options.take(key) is not None:
            options.refuse(key, f"GEE takes no {key}")
    options.given["estimator"] = "ml" if name == "normal" else "quasi"  # of the fit that it sets out from
    model = replace(read_model(options, FAMILIES[name], formula), weights=options.expression("weights"))
    options.default("se", f"cr0({correlation.group.text})")
    inference = read_inference(options, _OFFER, formula, [*model.given, *correlation.expressions])
    spread = dict.fromkeys(["dispersion", "sd"] if name == "normal" else ["dispersion"], ())
    check_references(
        options, inference, model.family.estimated[0].name, {**spread, **correlation_offered(correlation)}
    )
    return Gee(inference, correlation, model)


GEE = Kind(
    "GEE", "family", _read, claims=lambda options: as_choice(str(options.given.get("estimator"))) == "gee"
)
