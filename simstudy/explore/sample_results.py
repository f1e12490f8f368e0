"""Each method's numbers on one sample, to the digits that its SE supports."""

import math
from collections.abc import Mapping

from simstudy.explore.numbers import Json, to_json
from simstudy.measures.rows import Cell, Rows
from simstudy.numerics.rounding import rounded
from simstudy.outcome import STATUSES
from simstudy.report.words import typeset


def results_in_words(cells: Mapping[Cell, Rows], estimand: str) -> Json:
    return {method: _result(rows) for (method, name), rows in cells.items() if name == estimand}


def _result(rows: Rows) -> Json:
    estimate, se, lower, upper, p_value = (
        float(rows[each][0]) for each in ("estimate", "se", "lower", "upper", "p_value")
    )
    limits = [_text(lower, se), _text(upper, se)]
    return {
        "estimate": _text(estimate, se),
        "se": "" if math.isnan(se) else typeset(f"{se:#.2g}" if 0 < se < 9.95 else f"{se:,.0f}"),
        "interval": " to ".join(limits) if all(limits) else "",
        "p_value": "" if math.isnan(p_value) else "<0.001" if p_value < 0.001 else f"{p_value:.2g}",
        "limits": [to_json(lower), to_json(upper)],
        "status": STATUSES[rows["status"][0]].replace("_", " "),
        "message": str(rows["message"][0]),
    }


def _text(value: float, se: float) -> str:
    """To the SE's second digit. It is empty for NaN."""
    value = float(f"{value:.12g}")  # or a fit's 0.37499999999999994 would round down
    if math.isfinite(value) and 1e-6 < se < 1e6:
        return typeset(f"{value:z.{max(1 - math.floor(math.log10(se)), 0)}f}")
    return typeset(rounded(value, se))
