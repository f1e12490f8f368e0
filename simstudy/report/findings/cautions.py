"""What limits the numbers: failures, infinite estimates, heavy tails and too few replicates."""

from collections.abc import Iterator

import numpy as np

from simstudy.arrays import Array
from simstudy.measures.evidence import FEWEST
from simstudy.measures.own import CHOSE
from simstudy.report.contents import Contents
from simstudy.report.findings.estimator import Estimator, largest
from simstudy.report.findings.finding import ALARMING, Finding
from simstudy.report.words import counted, percent, series


def moment_cautions(estimator: Estimator) -> Iterator[Finding]:
    infinite = np.nan_to_num(estimator["infinite_rate"].value)
    if infinite.any():
        worst = int(infinite.argmax())
        most = "as many as " if np.count_nonzero(infinite) > 1 else ""
        text = (
            f"{most}{estimator.amount('infinite_rate', worst)} of the fits give an infinite estimate"
            f"{estimator.of()}{estimator.at(worst)}. Means and SEs then use the finite ones only, so they "
            "rank no methods. The median bias uses all"
        )
        endless = int(np.isinf(estimator["median_bias"].value).sum())
        text += f", and is itself infinite in {counted(endless, 'scenario')}." if endless else "."
        yield estimator.finding("Cautions", text, min(10 * infinite[worst], 2), "infinite_rate", worst)
    if (wild := estimator["empirical_se"].dominated).any():
        worst = largest(wild, estimator["empirical_se"].value)
        more = f" and in {counted(int(wild.sum()) - 1, 'other scenario')}" if wild.sum() > 1 else ""
        text = (
            f"a few replicates dominate the spread{estimator.of()}{estimator.at(worst)}{more}. Its mean and "
            "variance may not exist, so methods are not ranked on them."
        )
        yield estimator.finding("Cautions", text, 0.1, "median_bias", worst)


def _at_worst(contents: Contents, rates: Array) -> str:
    return f", as many as {percent(rates.max())}{contents.at(int(rates.argmax()))}" if len(rates) > 1 else ""


def gap_findings(estimator: Estimator) -> Iterator[Finding]:
    """A fit can succeed and yet have no interval or p-value, as where its SE does not exist."""
    fits = estimator["failure_rate"].used
    sound = np.nan_to_num(fits * (1 - estimator["failure_rate"].value)).round().astype(int)
    names: dict[tuple[int, ...], list[str]] = {}
    for measure, name in (("coverage", "coverage"), ("rejection", "rejection rate")):
        used = estimator[measure].used
        if used.any() and (used < sound).any():
            names.setdefault(tuple(sound - used), []).append(name)
    for missing, measures in names.items():
        rates = np.array(missing) / np.maximum(sound, 1)
        worst = int(rates.argmax())
        text = f"{sum(missing):,} of {counted(sound.sum(), 'successful fit')} could not be counted in the "
        text += f"{series(measures)}{estimator.of('for')}{_at_worst(estimator.contents, rates)}."
        yield estimator.finding("Failures", text, 5 * rates[worst], "", worst)


def fallback_findings(contents: Contents) -> Iterator[Finding]:
    """The summary counts no failure where a fallback succeeded, but the method itself did fail."""
    for method, others in contents.fits.fallbacks.items():
        counts, fits = contents.fits.fell_back[:, method], contents.fits.total[:, method]
        rates = counts / np.maximum(fits, 1)
        worst = int(rates.argmax())
        text = f"{counts.sum():,} of {counted(fits.sum(), 'fit')} failed and fell back on "
        text += series(list(others), word="or") + _at_worst(contents, rates)
        text += ". Those results count in its measures."
        yield Finding("Failures", (contents.methods[method],), text, 0.05 + rates[worst], scenario=worst)


def choice_findings(contents: Contents) -> Iterator[Finding]:
    """A choice is the same for all of a method's estimands, so the first serves."""
    for name, description in contents.manifest.descriptions.items():
        method = contents.methods.index(name)
        for estimand in [each for each in contents.estimands if method in contents.methods_with(each)][:1]:
            estimator = Estimator(contents, estimand, method)
            for measure in (CHOSE + each for each in description.choices):
                if np.nan_to_num(estimator[measure].value).any():
                    text = f"the rate of choosing {measure.removeprefix(CHOSE)} is {estimator.span(measure)}."
                    yield estimator.finding("Choices", text, 0.15, measure, estimator[measure].ends[1])


def error_cautions(contents: Contents) -> Iterator[Finding]:
    """Where Monte Carlo error may hide what there is to find."""
    if unmet := [each for each in contents.scenarios if each.unmet]:
        measures = series(list(dict.fromkeys(name for each in unmet for name in each.unmet)))
        text = f"The precision asked for ({measures}) was not reached in {counted(len(unmet), 'scenario')}."
        yield Finding("Cautions", (), text, 0.2)
    if (fewest := min(each.replicates for each in contents.scenarios)) < FEWEST:
        text = f"With {counted(fewest, 'replicate')}, little can be told from Monte Carlo error. Run more."
        yield Finding("Cautions", (), text, ALARMING)
    for estimand in contents.estimands:
        shares = contents.truth_error(estimand)[:, None] / contents.summary(estimand, "empirical_se").value
        # Beyond a tenth, the findings allow coverage to be off by a point or more.
        if (share := np.nan_to_num(shares, posinf=0).max()) > 0.1:
            text = (
                f"The true value of {estimand} is simulated, with an error of up to {percent(share, 0)} of "
                "the empirical SE. That could hide a bias or a fault of coverage. Give its truth more rows."
            )
            yield Finding("Cautions", (), text, 0.2)


def failure_findings(contents: Contents) -> Iterator[Finding]:
    failed, fits = contents.fits.having("failure_rate"), contents.fits.total
    for method in np.flatnonzero(failed.any(axis=0)):
        rates = np.nan_to_num(failed[:, method] / fits[:, method])
        worst = int(rates.argmax())
        estimand = max(
            contents.estimands,
            key=lambda each: np.nan_to_num(contents.summary(each, "failure_rate").value[worst, method]),
        )
        estimator, count = Estimator(contents, estimand, int(method)), failed[:, method].sum()
        text = f"{count:,} of {counted(fits[:, method].sum(), 'fit')} failed"
        if count < fits[:, method].sum():
            text += f"{_at_worst(contents, rates)}. The measures describe only the fits that succeeded"
        yield estimator.finding("Failures", f"{text}.", 0.05 + 5 * rates[worst], "failure_rate", worst)


def boundary_findings(contents: Contents) -> Iterator[Finding]:
    fits, boundary = contents.fits.total, contents.fits.having("boundary_rate")
    failed = contents.fits.having("failure_rate").any() or contents.fits.fallbacks
    sentences = [] if failed else ["No fit failed."]
    if boundary.any():
        shares = np.nan_to_num(boundary / fits)
        worst, most = divmod(int(shares.argmax()), len(contents.methods))
        sentences.append(
            f"{percent(boundary.sum() / fits.sum())} of the fits are on a boundary, and count as estimates."
        )
        if np.ptp(shares):
            name = f" with {contents.methods[most]}" if np.ptp(shares[worst]) else ""
            sentences.append(f"The share reaches {percent(shares.max())}{name}{contents.at(worst)}.")
    elif contents.fits.knows_boundaries:
        sentences.append("No estimate is on a boundary.")
    if sentences:
        yield Finding("Failures", (), " ".join(sentences))
