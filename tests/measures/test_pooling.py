"""Claims from one scenario and from several, and the sample size on a power curve."""

import numpy as np
import pytest
from scipy import stats

from simstudy.measures.evidence import MeasureGrid, coverage_slack, rate_differs, side
from simstudy.measures.pooling import Series, difference, directions
from simstudy.measures.rows import Rows
from simstudy.measures.sample_size import sample_size


def test_a_rate_of_one_has_no_error_but_is_no_evidence():
    used, none = np.array([[30, 3000]]), np.zeros((1, 2), bool)
    values = MeasureGrid(np.ones((1, 2)), np.zeros((1, 2)), used, np.full((1, 2), np.nan), none, none)
    assert side(values, 0.95, 0.005, rate=True).tolist() == [[0, 1]]


def test_a_rate_is_judged_by_its_binomial_tails():
    counts = np.arange(201)
    tails = np.minimum(stats.binom.cdf(counts, 200, 0.9), stats.binom.sf(counts - 1, 200, 0.9))
    assert list(rate_differs(counts / 200, 200, 0.9, 1e-3)) == list(tails < 1e-3)


def test_a_truth_that_is_off_by_one_sd_moves_coverage_to_83():
    assert 0.95 - coverage_slack(0.95, np.array([0, 0.5]), stats.norm.sf(2)) == pytest.approx(
        [0.95, 0.83], abs=1e-3
    )


def series(errors, kind):
    """The bias (kind 0) or the coverage (kind 2) of z intervals, in each row of errors."""
    count = errors.shape[1]
    same = {"replicate": np.arange(count), "status": np.zeros(count), "truth": np.zeros(count)}
    rows = (
        Rows(same | {"estimate": each, "lower": each - 1.96, "upper": each + 1.96, "p_value": each * np.nan})
        for each in errors
    )
    terms = abs(errors) < 1.96 if kind else errors
    found = np.array([directions(each, 0.95)[kind] for each in rows])
    return Series(terms.mean(axis=1), terms.std(axis=1) / count**0.5, np.full(len(errors), count), found)


@pytest.mark.parametrize("correlation", [0, 0.7, 1])
def test_pooled_claims_keep_their_error_rate_whatever_the_scenarios_share(correlation):
    generator, claims = np.random.default_rng(1), []
    for _ in range(150):
        errors = correlation**0.5 * generator.normal(size=200)
        errors = errors + (1 - correlation) ** 0.5 * generator.normal(size=(10, 200))
        claims.append([series(errors, 0).mean_side(0, 0.025), series(errors, 2).rate_side(0.95, 0.025)])
    assert (np.abs(claims).mean(axis=0) < 0.08).all()


def test_a_small_shift_is_seen_in_a_pool_and_in_a_paired_difference():
    errors = np.random.default_rng(2).normal(size=(30, 400))
    assert series(errors + 0.06, 0).mean_side(0, 1e-4) == 1
    assert series(np.tile(errors[0] - errors[0].mean(), (30, 1)) + 0.06, 0).mean_side(0, 1e-4) == 0
    assert difference(series(errors[:1] + 0.02 * errors[1] - 0.01, 0), series(errors[:1], 0), 1e-4) == -1


def test_the_sample_size_of_a_z_test_and_its_error():
    sizes, count = np.array([10.0, 50, 200, 400]), np.full(4, 1000)
    powers = stats.norm.cdf(0.3 * np.sqrt(sizes) - 1.96)
    found = sample_size(sizes, powers, count, 0.8)
    assert found.size == pytest.approx(((1.96 + stats.norm.ppf(0.8)) / 0.3) ** 2)
    draws = np.random.default_rng(3).binomial(1000, powers, (1000, 4)) / 1000
    spread = np.std([sample_size(sizes, each, count, 0.8).size for each in draws])
    assert found.mcse == pytest.approx(spread, rel=0.1)


def test_a_power_that_is_not_crossed_gives_a_limit():
    sizes, count = np.array([10.0, 20, 30]), np.full(3, 100)
    assert sample_size(sizes, np.array([0.9, 1, 1]), count, 0.8)[::2] == (10, -1)
    assert sample_size(sizes, np.array([0.5, 0.81, 0.7]), count, 0.8)[::2] == (30, 1)
    assert 20 < sample_size(sizes, np.array([0.85, 0, 1]), count, 0.8).size < 30
