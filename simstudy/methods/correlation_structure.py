"""What GEE and generalised least squares share: the key `correlation`, and groups as units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from simstudy.arrays import Array
from simstudy.design.formula import parse_formula
from simstudy.design.panel import Correlation, Panel
from simstudy.errors import InputError, unknown
from simstudy.expressions import Expression, FitReference, Scope, evaluate
from simstudy.inference.estimate import F
from simstudy.inference.sandwich import Equations, Sandwich, sandwich
from simstudy.methods.model import ModelProcedure
from simstudy.methods.options import Options, as_choice
from simstudy.methods.read_inference import FEW_CLUSTERS, read_clusters

SANDWICHES = (*FEW_CLUSTERS, "cluster(COLUMN)", "stacked", "stacked(COLUMN)")
_FORMS = {"independent": "g", "exchangeable": "g", "ar1": "time | g", "unstructured": "time | g"}
_USAGE = ", ".join(f"{name}({inside})" for name, inside in _FORMS.items())
_IN_WORDS = {"ar1": "first-order autoregressive"}
NO_PAIRS = "no group has two rows, so the correlation is not determined"


def read_correlation(options: Options) -> Correlation | None:
    """After steps, it also makes the stacked standard errors by group the default."""
    place = options.place("correlation")
    with options.problems.noting():
        match = re.fullmatch(r"\s*(\w+)\s*\((?:(.*)\|)?(.*)\)\s*", str(options.get("correlation", "")))
        if not match:
            raise InputError(f"{place}: give the correlation within groups, as one of {_USAGE}")
        structure, time, group = as_choice(match[1]), match[2], match[3].strip()
        if structure not in _FORMS:
            raise InputError(f"{place}: {unknown('correlation', match[1], _FORMS)}")
        times = parse_formula(f"~ {time}", place).variables if time else []
        groups = read_clusters(options, "correlation", group)
        if len(times) != _FORMS[structure].count("|") or len(groups) > 1:
            raise InputError(f"{place}: write {structure}({_FORMS[structure]}), with one column for each")
        if options.after_steps and not options.resampled:
            options.default("se", f"stacked({group})")
        if structure != "independent" and as_choice(str(options.given.get("se"))) == "stacked":
            options.refuse("se", f"stacked takes the rows to be independent. Write stacked({group})")
        return Correlation(structure, groups[0], *times) if groups else None
    return None


def correlation_words(correlation: Correlation, noun: str) -> str:
    """As in "an exchangeable working correlation within clinic"."""
    kind = _IN_WORDS.get(correlation.structure, correlation.structure)
    over = f" over {correlation.time.label}" if correlation.time else ""
    article = "an" if kind[0] in "aeiou" else "a"
    return f"{article} {kind} {noun}{over} within {correlation.group.text}"


def correlation_offered(correlation: Correlation) -> dict[str, tuple[str, ...]]:
    """`fit.correlation`, if there is one, with the arguments that it needs."""
    if correlation.structure == "independent":
        return {}
    return {"correlation": ("first", "second") if correlation.structure == "unstructured" else ()}


def at_visits(matrices: Array, settings: Sequence[Array], times: Array, panel: Panel) -> Array:
    """(B, ...) entries of (B, T, T, ...) matrices at two of the (B|1, n) `times`. NaN if one is not there."""
    visits, found = [], np.ones(1, bool)
    for setting in settings:
        there = (times == setting) & panel.used
        visits.append(np.where(there, panel.visits, 0).max(axis=1))
        found = found & there.any(axis=1)
    entries = matrices[np.arange(len(matrices)), *visits]
    return np.where(found.reshape(-1, *[1] * (entries.ndim - 1)), entries, np.nan)


def times_named(reference: FitReference, scope: Scope) -> list[Array]:
    return [evaluate(node, replace(scope, fitted=None)).array for _, node in reference.covariates]


def sandwich_by_group(
    equations: Equations, kind: str, clusters: Sequence[Array], panel: Panel, by_row: bool
) -> Sandwich:
    """Where no clusters are named they are the groups, unless the method asked for one `by_row`."""
    if not clusters:
        return sandwich(equations, kind, [] if by_row else [panel.groups])
    found = sandwich(equations, kind, clusters)
    split = np.logical_and.reduce(np.broadcast_arrays(*map(panel.splits, clusters)))
    reason = "a group of correlated rows lies in more than one cluster, so no standard error"
    return replace(found, gaps=(*found.gaps, (split, reason)))


@dataclass(frozen=True)
class CorrelatedProcedure(ModelProcedure[F]):
    correlation: Correlation

    @property
    def groupings(self) -> list[Expression]:
        return list(dict.fromkeys([self.correlation.group, *self.inference.clusters]))

    @property
    def units(self) -> Sequence[Expression]:
        return self.inference.clusters or [self.correlation.group]

    @property
    def cannot_redraw(self) -> str:
        return "draws independent rows, and so ignores the correlation"

    @property
    def by_row(self) -> bool:
        return self.inference.se == "stacked" and not self.inference.clusters
