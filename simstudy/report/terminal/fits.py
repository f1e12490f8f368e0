"""What `fit` prints."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
from rich.cells import cell_len, set_cell_size

from simstudy.inference.curve import LikelihoodCurve
from simstudy.numerics.rounding import from_log, rounded
from simstudy.report.words import counted, nominal, printable

_MEANINGS = {
    "boundary": "a parameter of the fit is at its limit, so a Wald interval may be too narrow",
    "infinite": "the likelihood keeps rising as this estimate runs off, so it has no finite value",
}


@dataclass(frozen=True)
class FittedMethod:
    """One method: a line that describes it, its rows of `Fits.estimates`, and any remarks."""

    heading: str
    rows: pd.DataFrame
    notes: Sequence[str]


def fits_text(blocks: Sequence[FittedMethod], rivals: Mapping[str, Sequence[str]], level: float) -> str:
    """`rivals` groups the methods whose AICs can be compared, under the kind of their likelihood."""
    parts = [_block(block, level) for block in blocks]
    criteria = {block.rows["method"].iloc[0]: block.rows["aic"].min() for block in blocks if len(block.rows)}
    for kind, methods in rivals.items():
        ranked = sorted(methods, key=criteria.__getitem__)
        if (best := criteria[ranked[0]]) < criteria[ranked[-1]] - 1e-6 and math.isfinite(best):
            lines = [[name, f"{criteria[name]:.2f}", f"{criteria[name] - best:.2f}"] for name in ranked]
            parts.append(
                [f"Models of {kind}, best first", *_aligned([["", "AIC", "above the best"], *lines])]
            )
    if len(rivals) > 1:
        kinds = "; ".join(f"{kind} ({', '.join(methods)})" for kind, methods in rivals.items())
        parts.append([f"AIC cannot be compared between these likelihoods: {kinds}."])
    return _joined(parts)


def curves_text(curves: Sequence[LikelihoodCurve]) -> str:
    return _joined([_curve(curve) for curve in curves])


def _joined(parts: Sequence[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(printable(line).rstrip() for line in lines) for lines in parts)


def _aligned(lines: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    return [
        "  " + "  ".join([set_cell_size(first, widths[0]), *map(_to_the_right, rest, widths[1:])])
        for first, *rest in lines
    ]


def _to_the_right(cell: str, width: int) -> str:
    return " " * (width - cell_len(cell)) + cell


def _p_value(p: float) -> str:
    if math.isnan(p):
        return ""
    return f"{p:.3g}" if p > 1e-16 else "<1e-16"


def _block(block: FittedMethod, level: float) -> list[str]:
    rows, percent = block.rows, nominal(level)
    heads = {"estimate": "estimate", "se": "SE", "lower": f"{percent} from", "upper": "to"}
    columns = [["", *rows["estimand"]]]
    for name, head in heads.items():
        columns.append([head, *map(rounded, rows[name], rows["se"] * (name != "se"))])
    columns.append(["p-value", *map(_p_value, rows["p_value"])])
    columns.append(["", *("" if status == "ok" else status for status in rows["status"])])
    shown = [column for column in columns if any(column[1:])]
    lines = [block.heading, *filter(str.strip, _aligned(list(zip(*shown, strict=True))))]
    fit = rows[["loglik", "aic", "bic", "n_parameters", "n_used"]].astype(float).max()
    facts = []
    if not math.isnan(fit.loglik):
        facts.append(f"log-likelihood {fit.loglik:.3f}, AIC {fit.aic:.2f}, BIC {fit.bic:.2f}")
    counts = {"parameter": fit.n_parameters, "row": fit.n_used}
    facts += [counted(int(count), noun) for noun, count in counts.items() if not math.isnan(count)]
    remarks = [", ".join(facts)]
    remarks += [
        f"{status}: {words}." for status, words in _MEANINGS.items() if (rows["status"] == status).any()
    ]
    for message, names in rows.groupby("message", sort=False)["estimand"]:
        if message:
            remarks.append(message if len(names) == len(rows) else f"{', '.join(names)}: {message}")
    return lines + [f"  {remark}" for remark in (*remarks, *block.notes) if remark]


def _curve(curve: LikelihoodCurve) -> list[str]:
    lines = [
        f"{curve.method}: the {curve.kind} of {curve.estimand}",
        f"  maximum: L({rounded(curve.estimate, curve.se)}) = {from_log(curve.peak)}",
        f"  {nominal(curve.level)} likelihood interval: {curve.between(*curve.interval)}",
    ]
    if curve.at:
        value, loglik = curve.at
        lines.append(
            f"  L({value:g}) = {from_log(loglik)}, a likelihood ratio of {from_log(loglik - curve.peak, 2)}"
        )
        lines.append(f"  the likelihood-ratio test of {value:g} has a p-value of {curve.p_value:.3g}")
    if curve.searches:
        found = [[each.name, rounded(each.value, curve.se / 1000)] for each in curve.searches]
        lines += [
            f"{line}  ({each.detail})" for line, each in zip(_aligned(found), curve.searches, strict=True)
        ]
    return lines
