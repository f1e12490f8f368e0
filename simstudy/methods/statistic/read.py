"""The keys of a statistic: its estimates, each alone or with formulas for its own inference."""

from collections.abc import Mapping
from typing import Any

from simstudy.errors import unknown
from simstudy.expressions import Expression, own_references
from simstudy.methods.kind import Kind
from simstudy.methods.options import Options
from simstudy.methods.read_inference import Offer, read_inference
from simstudy.methods.statistic.procedure import STATED, Statistic

_OFFER = Offer(se=("none", "stacked", "stacked(COLUMN)", "cluster(COLUMN)", "hc0", "hc1"))


def _read(options: Options) -> Statistic | None:
    written = options.given["estimates"]
    stated = {
        name: _fields(options, name, item) for name, item in written.items() if isinstance(item, Mapping)
    }
    estimates = {name: item.get("estimate", 0) if name in stated else item for name, item in written.items()}
    options.given["estimates"] = estimates
    inference = read_inference(options, _OFFER, None, [])
    statistic = Statistic(inference, {name: fields for name, fields in stated.items() if fields})
    for expression in statistic.expressions:
        if own_references(expression):
            options.refuse("family", f"{expression.text} reads a fit, which needs a family and a formula")
            return None
    _refuse_idle_keys(options, statistic)
    return statistic


STATISTIC = Kind(
    "a method with no family or procedure",
    "estimates",
    _read,
    claims=lambda options: "estimates" in options and "formula" not in options,
)


def _fields(options: Options, name: str, item: Mapping[str, Any]) -> dict[str, Expression]:
    for key in item.keys() - {"estimate", *STATED}:
        options.problems.add(
            options.place("estimates", name, key), unknown("key", key, ["estimate", *STATED])
        )
    if "estimate" not in item:
        options.problems.add(options.place("estimates", name), "give the estimate too, as estimate: mean(y)")
    if ("lower" in item) != ("upper" in item):
        options.problems.add(
            options.place("estimates", name), "give both lower and upper. For no limit, write -inf or inf"
        )
    return options.expressions({key: item[key] for key in STATED if key in item}, "estimates", name)


def _refuse_idle_keys(options: Options, statistic: Statistic) -> None:
    own = [name for name, fields in statistic.stated.items() if "se" in fields]
    shared = statistic.inference.se != "none" or options.resampled
    if "se" in options and shared and len(own) == len(statistic.estimates):
        options.refuse("se", "every estimate states its own se")
    replaced = {"se", "lower", "p_value"} if options.resampled else set()
    if options.percentiles:
        replaced.add("lower")
    for name, fields in statistic.stated.items():
        for key in sorted(fields.keys() & replaced):
            options.problems.add(options.place("estimates", name, key), "the bootstrap would replace this")
    advice = "needs a standard error. Add se: stacked or se: bootstrap"
    for key in ("interval", "df", "test"):
        if key in options and not (shared or own):
            options.refuse(key, f"this {advice}")
    for name, fields in statistic.stated.items():
        if "df" in fields and not (shared or name in own):
            options.problems.add(options.place("estimates", name, "df"), f"df {advice}")
