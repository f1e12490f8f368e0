"""How often AIC = 2k − 2ℓ and BIC = k log n − 2ℓ pick each of the models that answer the same question.

Columns here are (M, G, W), for M rival methods in G scenarios.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import combinations

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.averages import Values, count, only
from simstudy.measures.rows import Cell, Chunk
from simstudy.measures.sample import Columns, Part, Sample, Term, once, together

FIT_COLUMNS = ("loglik", "n_used", "n_parameters")
NOT_COMPARED = "not compared: "
OBSERVED = " in the rows that have "  # in a likelihood's description, before the columns that can be missing
_OTHER_ROWS = "the methods leave out different rows for missing values"
_NEVER_ALL = "in no replicate do all the methods have a likelihood"
# A difference of log-likelihoods has no unit, so this tolerance can be absolute.
_TIE = 1e-6


def aic(loglik: Array, parameters: Array) -> Array:
    criterion: Array = 2 * (parameters - loglik)
    return criterion


def bic(loglik: Array, parameters: Array, rows: Array) -> Array:
    criterion: Array = parameters * np.log(rows) - 2 * loglik
    return criterion


def rivalries(cells: Sequence[Cell], likelihoods: Mapping[str, str]) -> Iterator[tuple[list[str], str]]:
    """The methods in groups of rivals, each with the reason why it is not compared with the others, if any.

    Rivals have likelihoods of the same thing, and are linked by the estimands that they share. A model of a
    total effect and one of a direct effect may both be of y, but the better fit is no reason to choose.
    """
    kinds = {name: likelihoods[name].partition(OBSERVED)[0] for name, _ in cells if name in likelihoods}
    for kind in dict.fromkeys(kinds.values()):
        groups = {name: {name} for name in kinds if kinds[name] == kind}
        for (first, estimand), (second, other) in combinations((c for c in cells if c[0] in groups), 2):
            if estimand == other:
                groups |= dict.fromkeys(joined := groups[first] | groups[second], joined)
        others = " or the ".join(other for other in dict.fromkeys(kinds.values()) if other != kind)
        for group in dict.fromkeys(map(frozenset, groups.values())):
            reason = f"this likelihood is the {kind}, not the {others}" if others else ""
            if len(group) < len(groups):
                reason = "the models have no estimand in common, so they answer different questions"
            yield [name for name in groups if name in group], reason


def whole_fits(chunks: Sequence[Chunk], methods: Sequence[str]) -> Columns:
    """Their FIT_COLUMNS. One estimand can fail, and lose its log-likelihood, where the fit stands."""
    fits = [[rows for cell, rows in chunk.items() if cell[0] == name] for name in methods for chunk in chunks]
    return {
        column: np.array([reduce(np.fmax, (rows[column] for rows in fit)) for fit in fits], float).reshape(
            len(methods), len(chunks), -1
        )
        for column in FIT_COLUMNS
    }


def obstacles(
    sample: Sample, likelihoods: Sequence[str], n: Sequence[int | None], apart: str
) -> list[str | None]:
    """Why these rivals get no picks in each scenario: "" where no reason is owed, and None if they get them.

    Its data sets have `n` rows, and `apart` is the group's reason from `rivalries`.
    """
    models, rows, differ, complete = together(
        partial(_models, sample),
        partial(sample.extent, _rows_used),
        partial(sample.count, _differ_in_rows),
        partial(sample.count, _complete),
    )
    # Equally many rows are not the same rows if different columns made them go.
    whole = np.array([each or np.nan for each in n])[:, None]
    dropped = (len(set(likelihoods)) > 1) & ~np.isnan(rows.low) & ((rows.low != whole) | (rows.high != whole))
    uneven = (dropped | (differ > 0)).any(axis=0)
    never_complete = (len(models) > 1) & (complete[0] == 0)
    reasons = np.select(
        [uneven, never_complete, ~models.any(axis=0)],
        np.array([_OTHER_ROWS, _NEVER_ALL, apart], object),
        np.array(None),
    )
    return list(reasons.ravel())


@once
def _complete(part: Part) -> Array:
    return np.asarray(~np.isnan(part["loglik"]).any(axis=0, keepdims=True))


def _rows_used(part: Part) -> Array:
    return only(_complete(part), part["n_used"][:1])


def _differ_in_rows(part: Part) -> Array:
    return np.asarray((part["n_used"] != part["n_used"][0]) & _complete(part))


def _differences(part: Part) -> Array:
    """(M, G, M): for each two methods, the number of replicates in which they fit different models."""
    loglik, parameters = part["loglik"], part["n_parameters"]
    apart = (
        (loglik > own + _TIE) | (own > loglik + _TIE) | (parameters != k)
        for own, k in zip(loglik, parameters, strict=True)
    )
    return np.concatenate([count(each & _complete(part)) for each in apart], axis=-1)


@once
def _models(sample: Sample) -> Array:
    """(M, G, 1): the first method that fits the same model, as those do that differ only in the interval."""
    return np.asarray((sample.total(_differences) == 0).argmax(axis=-1, keepdims=True))


def aic_pick(sample: Sample) -> Values:
    return sample.mean(_credit(_aic))


def bic_pick(sample: Sample) -> Values:
    return sample.mean(_credit(_bic))


def _aic(part: Part) -> Array:
    return aic(part["loglik"], part["n_parameters"])


def _bic(part: Part) -> Array:
    return bic(part["loglik"], part["n_parameters"], part["n_used"])


@once
def _credit(criterion: Term) -> Term:
    """Models that tie share that replicate equally."""

    def credit(part: Part) -> Array:
        models = _models(part.sample)
        scores = criterion(part)[models[..., 0], np.arange(models.shape[1])]
        wins = scores <= scores.min(axis=0) + _TIE
        is_first = np.array([(model != models[:place]).all(axis=0) for place, model in enumerate(models)])
        return only(_complete(part), wins / (wins & is_first).sum(axis=0))

    return credit
