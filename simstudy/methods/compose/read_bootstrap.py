"""The keys of the bootstrap: `interval` or `se`, with `resampling` and `resamples`."""

import re
from collections.abc import Mapping, Sequence

from simstudy.expressions import Expression, names
from simstudy.methods.compose.bootstrap import Bootstrap
from simstudy.methods.compose.wrapper import Reader, refuse_all_but_wald, refuse_n_in_models
from simstudy.methods.labels import cannot_tell_apart, pers, running_within
from simstudy.methods.options import Options, as_choice
from simstudy.methods.protocol import Procedure
from simstudy.methods.read_inference import read_clusters
from simstudy.plan.description import Aims

_FEWEST = 19  # resamples, with which the extremes are a 90% interval


def _asked(options: Options) -> tuple[str, ...]:
    return tuple(key for key in ("interval", "se") if as_choice(str(options.given.get(key))) == "bootstrap")


def resamples_rows(options: Options) -> bool:
    """Whether a nonparametric bootstrap is still to be read."""
    return bool(_asked(options)) and as_choice(str(options.given.get("resampling"))) != "parametric"


def read_bootstrap(options: Options, read_inner: Reader) -> Procedure | None:
    if not (gives := _asked(options)):
        for key in ("resampling", "resamples"):
            if options.take(key) is not None and not {"interval", "se"}.intersection(options.from_factors):
                options.refuse(key, "this applies only with interval: bootstrap or se: bootstrap")
        return read_inner(options)
    estimates = options.given.get("estimates", {}).values()
    states_se = "se" in options or any(isinstance(each, Mapping) for each in estimates)
    for key in gives:
        options.take(key)
    options.resampled, options.percentiles = "se" in gives, "interval" in gives
    if options.resampled:
        refuse_all_but_wald(options, "would not use the bootstrap's se")
    resamples, clusters = options.whole("resamples", 999, _FEWEST), None
    if match := re.fullmatch(r"\s*cluster\s*\((.*)\)\s*", str(options.get("resampling")), re.IGNORECASE):
        resampling, clusters = "nonparametric", read_clusters(options, "resampling", match[1])
    else:
        resampling = options.choice(
            "resampling", ("nonparametric", "parametric", "cluster(COLUMN)"), "nonparametric"
        )
    if (inner := read_inner(options)) is None:
        return None
    options.context.check(*clusters or ())
    if resampling == "parametric" and (objection := inner.cannot_redraw):
        options.refuse("resampling", f"parametric {objection}. Use nonparametric")
    if resampling != "parametric" and len(clusters or inner.units) > 1:
        options.refuse(
            gives[0], "groups that cross cannot be resampled. Name one, as resampling: cluster(COLUMN)"
        )
    if resampling != "parametric":
        _check_groups(options, gives[0], inner, clusters or inner.units)
    if inner.estimands and set(inner.estimands) <= set(inner.describe(Aims()).tests):
        options.refuse(gives[0], "this method has only tests, so there is no estimate to resample")
    if clusters and not states_se and _ignores_clusters(inner):
        refuse_all_but_wald(options, "would take the rows to be independent, unless se says otherwise")
        gives += ("se",)
    return Bootstrap(inner, gives, resampling, resamples, clusters[0] if clusters else None)


def _ignores_clusters(inner: Procedure) -> bool:
    """Whether its standard errors, and so its tests, are those of independent rows."""
    lacks_se = inner.estimands and set(inner.estimands) <= set(inner.without_se)
    return not (lacks_se or inner.units or inner.functions)


def _check_groups(options: Options, key: str, inner: Procedure, units: Sequence[Expression]) -> None:
    running = running_within(inner.expressions)
    if running and not units:
        options.refuse(
            key,
            f"cumsum needs the rows of each {running} whole and in order. Add resampling: cluster({running})",
        )
    if units:
        refuse_n_in_models(options, key, inner)
    groups = names(*pers(inner.expressions), *inner.strata)
    if groups and not units and not running and "resampling" not in options:
        options.refuse(
            key,
            f"resampling rows would break up each {groups[0]}. If those are small, as pairs are, or a row "
            f"stands for one, add resampling: cluster({groups[0]}). If they are few and large, as sites are, "
            "add resampling: nonparametric",
        )
    if len(units) == 1 and len(own := names(*units)) == 1 and (reason := cannot_tell_apart(inner, own)):
        options.refuse(key, reason)
