"""Every built-in measure, in the tables' order: its name, label and definition, and how it is computed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from simstudy.measures import comparisons, moments, picks, terms
from simstudy.measures.averages import Values
from simstudy.measures.order import median
from simstudy.measures.recentred import bias_eliminated_coverage
from simstudy.measures.sample import Sample, Term


@dataclass(frozen=True)
class Measure:
    """A rate is a share of replicates."""

    name: str
    label: str
    definition: str
    compute: Callable[[Sample], Values]
    is_rate: bool = False


def _rate(name: str, label: str, definition: str, event: Term, among: Term) -> Measure:
    return Measure(name, label, f"the share {definition}", lambda sample: sample.share(event, among), True)


def _of_errors(
    name: str, label: str, definition: str, compute: Callable[[Sample], Values], is_rate: bool = False
) -> Measure:
    """One that diverged estimates and a heavy tail both put in doubt."""
    return Measure(name, label, definition, partial(moments.with_error_notes, measure=compute), is_rate)


def _by_name(*measures: Measure) -> dict[str, Measure]:
    return {measure.name: measure for measure in measures}


_MEAN = _of_errors("mean", "Mean", "the mean of the estimates", moments.mean)
STATUS_RATES = (
    _rate("boundary_rate", "On the boundary", "of fits on the boundary", terms.on_boundary, terms.exists),
    _rate("infinite_rate", "Infinite", "of fits with no finite estimate", terms.is_infinite, terms.exists),
    _rate("failure_rate", "Failed", "of fits that failed", terms.failed, terms.exists),
)

# Of one method, for an estimand.
MEASURES = _by_name(
    _MEAN,
    _of_errors("bias", "Bias", "the mean error, which is the estimate less the truth", moments.bias),
    _of_errors("relative_bias", "Relative bias", "the bias over the mean truth", moments.relative_bias),
    Measure(
        "median_bias",
        "Median bias",
        "the median error, with infinite estimates included",
        lambda sample: median(sample, terms.errors),
    ),
    _of_errors("variance", "Variance", "the variance of the errors", moments.variance),
    _of_errors("empirical_se", "Empirical SE", "the standard deviation of the errors", moments.empirical_se),
    _of_errors("mse", "MSE", "the mean squared error", moments.mse),
    _of_errors("rmse", "Root MSE", "the root of the mean squared error", moments.rmse),
    Measure("model_se", "Model SE", "the root mean square of the standard errors", moments.model_se),
    _of_errors("se_ratio", "SE ratio", "the model SE over the empirical SE", moments.se_ratio),
    _rate("coverage", "Coverage", "of intervals that hold the truth", terms.covers, terms.can_cover),
    _of_errors(
        "bias_eliminated_coverage",
        "Bias-eliminated coverage",
        "the share of intervals that hold the truth plus the bias",
        bias_eliminated_coverage,
        is_rate=True,
    ),
    _rate("miss_low", "Interval too low", "of intervals below the truth", terms.too_low, terms.can_cover),
    _rate("miss_high", "Interval too high", "of intervals above the truth", terms.too_high, terms.can_cover),
    Measure("width", "Interval width", "the mean width of the intervals", moments.width),
    _rate("rejection", "Rejection", "of tests that reject", terms.rejects, terms.has_p_value),
    *STATUS_RATES,
)

# Of one method, for an outcome, which has no truth.
OUTCOME_MEASURES = _by_name(
    _MEAN,
    Measure("median", "Median", "the median of the values", lambda sample: median(sample, terms.estimates)),
    _of_errors("sd", "SD", "the standard deviation of the values", moments.empirical_se),
    *STATUS_RATES,
)

# Of rival models.
PICKS = _by_name(
    Measure("aic_pick", "Picked by AIC", "the share of replicates with the lowest AIC", picks.aic_pick, True),
    Measure("bic_pick", "Picked by BIC", "the share of replicates with the lowest BIC", picks.bic_pick, True),
)


def difference(measure: Measure, compute: Callable[[Sample], Values]) -> Measure:
    definition = f"the method's {measure.name} less the reference's"
    return Measure(f"{measure.name}_difference", f"{measure.label} difference", definition, compute)


# Of a method and a reference, for an estimand and for an outcome.
COMPARISONS = _by_name(
    difference(MEASURES["bias"], comparisons.bias_difference),
    difference(MEASURES["mse"], comparisons.mse_difference),
    difference(MEASURES["coverage"], comparisons.coverage_difference),
    difference(MEASURES["rejection"], comparisons.rejection_difference),
    Measure(
        "relative_precision",
        "Relative precision",
        "the reference's variance over the method's",
        comparisons.relative_precision,
    ),
)
OUTCOME_COMPARISONS = _by_name(difference(_MEAN, comparisons.mean_difference))

BUILT_IN = MEASURES | OUTCOME_MEASURES | PICKS | COMPARISONS | OUTCOME_COMPARISONS
RATES = frozenset(name for name, measure in BUILT_IN.items() if measure.is_rate)
