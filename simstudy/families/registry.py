"""Every distribution that a study can name."""

from simstudy.families import drawing_only
from simstudy.families.base import Distribution, Family
from simstudy.families.beta_binomial import BetaBinomial
from simstudy.families.binomial import Bernoulli, Binomial
from simstudy.families.extended_beta_binomial import ExtendedBetaBinomial
from simstudy.families.gamma import Gamma
from simstudy.families.lognormal import Lognormal
from simstudy.families.multinomial import Categorical, Multinomial
from simstudy.families.negative_binomial import NegativeBinomial
from simstudy.families.normal import Normal
from simstudy.families.ordinal import Ordinal
from simstudy.families.piecewise_exponential import PiecewiseExponential
from simstudy.families.poisson import Poisson
from simstudy.families.survival import Exponential, Weibull
from simstudy.families.truncated_normal import TruncatedNormal
from simstudy.families.tweedie import Tweedie
from simstudy.families.zero_inflated import ZeroInflated

_ALL: tuple[Distribution, ...] = (
    Normal(),
    Bernoulli(),
    Binomial(),
    Poisson(),
    BetaBinomial(),
    ExtendedBetaBinomial(),
    NegativeBinomial(),
    ZeroInflated(Poisson()),
    ZeroInflated(NegativeBinomial()),
    Lognormal(),
    Gamma(),
    TruncatedNormal(),
    Tweedie(),
    Categorical(),
    Multinomial(),
    Ordinal(),
    Exponential(),
    Weibull(),
    PiecewiseExponential(),
    drawing_only.Uniform(),
    drawing_only.Beta(),
    drawing_only.StudentT(),
    drawing_only.ChiSquare(),
    drawing_only.MultivariateNormal(),
    drawing_only.AutoRegression(),
)

DISTRIBUTIONS = {distribution.name: distribution for distribution in _ALL}
FAMILIES = {name: family for name, family in DISTRIBUTIONS.items() if isinstance(family, Family)}


def find_distribution(name: str) -> Distribution | None:
    """The distribution that a call names, in any case."""
    return drawing_only.from_scipy(name) if name.startswith("scipy.") else DISTRIBUTIONS.get(name.lower())
