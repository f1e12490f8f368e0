"""The keys of two-stage least squares."""

from simstudy.design.formula import parse_formula
from simstudy.errors import InputError
from simstudy.expressions import FitReference, own_references
from simstudy.inference.settings import USUAL_DF
from simstudy.methods.instruments.procedure import TwoStage
from simstudy.methods.kind import Kind
from simstudy.methods.options import Options
from simstudy.methods.read_inference import SANDWICHES, Offer, read_inference, read_weights

_OFFER = Offer(se=("model", *SANDWICHES), interval=("t", "wald"), df=USUAL_DF, nested="wald")


def _is_offered(reference: FitReference) -> bool:
    parameter = reference.prefix == "fit" and reference.name in ("mean", "sd")
    return reference.category is None and (parameter or reference.prefix == "coef")


def _read(options: Options) -> TwoStage | None:
    for key, only in (("family", "normal"), ("estimator", "ols")):
        if str(options.get(key, only)).strip().lower() != only:
            options.refuse(key, f"instruments give two-stage least squares, so this must be {only}")
    formula, weights, instruments = options.formula(offset=True), read_weights(options), None
    with options.problems.noting():
        instruments = parse_formula(str(options.get("instruments")), place := options.place("instruments"))
        if instruments.response or instruments.offsets:
            raise InputError(f"{place}: list the instruments after a ~, as in ~ z + x")
    if formula is None or instruments is None:
        return None
    given = [*formula.expressions[1:], *instruments.expressions, *([weights] if weights else [])]
    inference = read_inference(options, _OFFER, formula, given)
    for each in (*inference.estimates.values(), *inference.scores.values()):
        if not all(map(_is_offered, own_references(each))):
            options.problems.add(each.place, "this fit has coef.NAME, fit.mean and fit.sd")
    return TwoStage(inference, formula, instruments, weights)


INSTRUMENTS = Kind(
    "two-stage least squares", "family", _read, claims=lambda options: "instruments" in options
)
