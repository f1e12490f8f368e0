"""The compiled samplers are NumPy's, bit for bit."""

import numpy as np
from scipy import stats

from simstudy.draw import ziggurat


def generators(seed):
    return ziggurat.CompiledGenerator(np.random.SFC64(seed)), np.random.Generator(np.random.SFC64(seed))


def test_the_kernel_gives_numpys_values_in_both_tails_too():
    ours, theirs = generators(1)
    values = ziggurat.compiled_normal(ours.bit_generator, (1000, 2000))
    assert min((values > 3.66).sum(), (values < -3.66).sum()) > 200
    assert values.tobytes() == theirs.standard_normal((1000, 2000)).tobytes()


def test_other_draws_go_on_from_where_it_stopped():
    def draws(rng):
        # An odd number of small integers leaves half a word waiting in the generator.
        parts = rng.integers(0, 9, 3, np.uint32), rng.standard_normal(501), rng.integers(0, 9, 3, np.uint32)
        return np.hstack(
            [*parts, rng.random(301), rng.standard_normal(), stats.skewnorm.rvs(2, size=9, random_state=rng)]
        )

    assert np.array_equal(*map(draws, generators(2)))
