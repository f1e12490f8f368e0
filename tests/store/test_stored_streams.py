"""What a seed means. The stored folder was written by dc79dcc, and is never made again."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import simstudy
from simstudy.families.registry import DISTRIBUTIONS
from simstudy.keys import Identity, key, spelling

STORED = Path(__file__).parents[1] / "stored" / "streams"


def numpy_draws():
    """One number from every sampler of NumPy's that the stored study calls."""
    rng = np.random.Generator(np.random.SFC64(np.random.SeedSequence(1)))
    draws = [
        *(rng.random(9), rng.standard_normal(9), rng.standard_exponential(9), rng.integers(0, 9, 9)),
        *(rng.binomial(5, 0.4, 9), rng.poisson(2, 9), rng.standard_gamma(3, 9), rng.beta(2, 3, 9)),
        *(rng.standard_t(5, 9), rng.chisquare(3, 9), rng.multinomial(4, [0.2, 0.3, 0.5])),
    ]
    return float(np.concatenate(draws) @ np.arange(93))


@pytest.mark.skipif(
    numpy_draws() != pytest.approx(7590.727303703071, rel=1e-12), reason="NumPy's own streams have changed"
)
def test_a_seed_gives_the_data_and_the_method_streams_that_it_always_gave(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "streams") / "results"
    verdict = simstudy.verify(folder, sample=12, jobs=1, progress=False)
    assert verdict.faults == []
    assert verdict.scenarios == 2


def test_the_stored_study_draws_from_every_distribution_of_the_first_release():
    text = (STORED / "study.yaml").read_text(encoding="utf-8").lower()
    assert sum(f" {name}(" in text for name in DISTRIBUTIONS) == 21


def test_an_option_that_is_not_used_leaves_an_identity_as_it_was():
    plain = Identity("Model", terms=("x",), hold={"sd": 1.0})
    assert spelling(plain.plus(weights=None)) == "Model(terms=('x',), hold={'sd': 1.0})"
    assert key(plain.plus(weights="w")) != key(plain)


def test_what_states_no_identity_cannot_enter_a_key():
    with pytest.raises(AttributeError, match="identity"):
        key(object())
