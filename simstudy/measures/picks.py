"""How often AIC = 2k − 2ℓ and BIC = k log n − 2ℓ pick each of the methods that model the same response."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.averages import NOTHING, Measured, average, chunks, kept
from simstudy.measures.rows import Rows

PICKS = ("aic_pick", "bic_pick")
FIT_COLUMNS = ("loglik", "n_used", "n_parameters")
NOT_COMPARED = "not compared: "
OBSERVED = " in the rows that have "  # in a likelihood's description, before the columns that can be missing
# A difference of log-likelihoods has no unit, so this tolerance can be absolute.
_TIE = 1e-6


def aic(loglik: Array, parameters: Array) -> Array:
    criterion: Array = 2 * (parameters - loglik)
    return criterion


def bic(loglik: Array, parameters: Array, rows: Array) -> Array:
    criterion: Array = parameters * np.log(rows) - 2 * loglik
    return criterion


def whole_fit(estimands: Sequence[Rows]) -> Rows:
    """A method's FIT_COLUMNS. One estimand can fail, and lose its log-likelihood, where the fit stands."""
    columns = {name: reduce(np.fmax, (rows[name] for rows in estimands)) for name in FIT_COLUMNS}
    return Rows({**columns, "status": estimands[0]["status"]})


def picks(
    fits: Mapping[str, Rows], likelihoods: Mapping[str, str], n: int | None
) -> dict[str, dict[str, Measured]]:
    """Each method's PICKS, on the replicates where all its rivals have a likelihood too.

    `likelihoods` says what each log-likelihood is of, and `n` how many rows a data set has. A method that
    cannot be compared gets the reason.
    """
    found: dict[str, dict[str, Measured]] = {}
    described = {name: likelihoods[name].partition(OBSERVED) for name in fits}
    kinds = list(dict.fromkeys(kind for kind, _, _ in described.values()))
    for kind in kinds:
        rivals = {name: rows for name, rows in fits.items() if described[name][0] == kind}
        complete = reduce(np.logical_and, (~np.isnan(rows["loglik"]) for rows in rivals.values()))
        rivals = {
            name: Rows(dict(zip(rows.columns, kept(complete, *rows.columns.values()), strict=True)))
            for name, rows in rivals.items()
        }
        first = next(iter(rivals.values()))
        # Equally many rows are not the same rows if different columns made them go.
        apart = len({described[name] for name in rivals}) > 1 and (first["n_used"] != n).any()
        if apart or not all(np.array_equal(first["n_used"], rows["n_used"]) for rows in rivals.values()):
            found |= _refused(rivals, "the methods leave out different rows for missing values")
        elif not complete.any() and len(rivals) > 1:
            found |= _refused(rivals, "in no replicate do all the methods have a likelihood")
        elif len(set((models := _models(rivals)).values())) > 1:
            shares = _shares({name: rivals[name] for name in dict.fromkeys(models.values())})
            found |= {name: shares[model] for name, model in models.items()}
        elif len(kinds) > 1:
            others = " or the ".join(other for other in kinds if other != kind)
            found |= _refused(rivals, f"this likelihood is the {kind}, not the {others}")
    return found


def _refused(methods: Mapping[str, Rows], reason: str) -> dict[str, dict[str, Measured]]:
    return {name: dict.fromkeys(PICKS, NOTHING._replace(note=NOT_COMPARED + reason)) for name in methods}


def _models(fits: Mapping[str, Rows]) -> dict[str, str]:
    """For each method, the first that fits the same model, as those do that differ only in the interval."""

    def same(first: Rows, second: Rows) -> bool:
        columns = (rows[name] for name in ("loglik", "n_parameters") for rows in (first, second))
        return all(
            np.array_equal(k, other_k) and ((loglik <= other + _TIE) & (other <= loglik + _TIE)).all()
            for loglik, other, k, other_k in chunks(*columns)
        )

    return {
        name: next(each for each in fits if each == name or same(fits[each], fits[name])) for name in fits
    }


def _shares(fits: Mapping[str, Rows]) -> dict[str, dict[str, Measured]]:
    """Models that tie share that replicate equally."""
    count = len(next(iter(fits.values())))
    # For each criterion, model and replicate: the number of winners if it is one, else 0.
    winners = np.empty((len(PICKS), len(fits), count), np.int16)
    start = 0
    for parts in chunks(*(rows[name] for name in FIT_COLUMNS for rows in fits.values())):
        loglik, rows, parameters = np.reshape(parts, (3, len(fits), -1))
        stop = start + loglik.shape[1]
        for into, scores in zip(
            winners, (aic(loglik, parameters), bic(loglik, parameters, rows)), strict=True
        ):
            wins = scores <= scores.min(axis=0) + _TIE
            np.multiply(wins, wins.sum(axis=0, dtype=np.int16), out=into[:, start:stop])
        start = stop
    credit = np.concatenate([[0], 1 / np.arange(1, len(fits) + 1)])
    return {
        name: {pick: average(credit.take, winners[i, j]) for i, pick in enumerate(PICKS)}
        for j, name in enumerate(fits)
    }
