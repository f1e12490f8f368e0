"""A family made from a user's log-density, with numerical derivatives."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from simstudy.arrays import Array, pick
from simstudy.errors import InputError, unknown
from simstudy.families.base import Family, Guide, Observed, Parameter, Terms
from simstudy.families.differences import differentiate
from simstudy.families.domains import COUNT, EXTENDED_REAL, POSITIVE, PROBABILITY, REAL
from simstudy.families.links import CLOGLOG, IDENTITY, LOG, LOGIT, PROBIT
from simstudy.usercode import UserFunction
from simstudy.usercode.faults import FAULTS, one_line, with_traceback

_DOMAINS = {
    "real": (REAL, (IDENTITY, LOG)),
    "positive": (POSITIVE, (LOG, IDENTITY)),
    "probability": (PROBABILITY, (LOGIT, PROBIT, CLOGLOG, LOG, IDENTITY)),
}
_KNOWN = (
    Parameter("trials", COUNT, known=True),
    Parameter("lower", EXTENDED_REAL, known=True, default=-np.inf),
    Parameter("upper", EXTENDED_REAL, known=True, default=np.inf),
)
# No data could be the cause of these.
_MISTAKES = (AttributeError, ImportError, NameError, TypeError)


class UserFamily(Family):
    """ℓ = function(y, **parameters), called with arrays that all have the shape (B, n)."""

    drawable = False
    exact_derivatives = False
    levels_off = True

    def __init__(
        self, function: UserFunction, domains: Mapping[str, str], start: Mapping[str, float], discrete: bool
    ) -> None:
        if function.is_r:
            raise InputError("a log-density must be in Python. In R, write the whole method as a function")
        self.function, self.domains, self.start, self.discrete = function, domains, start, discrete
        self.name = function.label
        estimated = [
            Parameter(name, _DOMAINS[word][0], _DOMAINS[word][1][0], _DOMAINS[word][1])
            for name, word in domains.items()
        ]
        known = [each for each in _KNOWN if function.names(each.name, 1) and each.name not in domains]
        self.parameters, self.censored = (*estimated, *known), function.names("event", 1)

    @property
    def identity(self) -> object:
        return self.function, list(self.domains.items()), sorted(self.start.items()), self.discrete

    def sample(self, rng: np.random.Generator, shape: tuple[int, int], given: Mapping[str, Array]) -> Array:
        raise InputError("a user's likelihood cannot be drawn from")

    def call(self, observed: Observed, eta: Sequence[Array]) -> Array:
        named = {**self.natural(eta), **observed.known}
        shape = np.broadcast_shapes(observed.y.shape, *(each.shape for each in named.values()))
        given = {name: np.broadcast_to(each, shape) for name, each in named.items()}
        value = np.asarray(self.function.load()(np.broadcast_to(observed.y, shape), **given), float)
        if value.shape != shape:
            raise TypeError("the function must return the log-density of each value of y, and not their sum")
        return value

    def _log_density(self, observed: Observed, eta: Sequence[Array], errors: dict[int, str]) -> Array:
        """NaN in the replicates for which the function raises. Their positions go in `errors`."""
        size = max(len(each) for each in (observed.y, *eta, *observed.known.values()))
        try:
            return self.call(observed, eta)
        except FAULTS:
            value = np.full((size, observed.rows), np.nan)
        for b in range(size):
            one = slice(b, b + 1)
            try:
                value[one] = self.call(observed.take(one), [pick(each, one) for each in eta])
            except FAULTS as error:
                errors[b] = one_line(error)
        return value

    def neutral(self) -> list[Array]:
        """The stated start, and otherwise 0 on each working scale."""
        return [
            p.scale.forward(np.full((1, 1), self.start[p.name])) if p.name in self.start else np.zeros((1, 1))
            for p in self.estimated
        ]

    def faults(self, observed: Observed) -> list[tuple[Array, str]]:
        errors: dict[int, str] = {}
        everyone = np.arange(len(self._log_density(observed, self.neutral(), errors)))[:, None]
        raised = [
            (np.isin(everyone, [b for b in errors if errors[b] == text]), text)
            for text in dict.fromkeys(errors.values())
        ]
        return [*super().faults(observed), *raised]

    def terms(self, observed: Observed, eta: Sequence[Array]) -> Terms:
        unitless = [parameter.scale is not IDENTITY for parameter in self.estimated]
        return differentiate(lambda at: self._log_density(observed, at, {}), eta, unitless, observed)

    def constant(self, observed: Observed) -> Array:
        return np.zeros((1, 1))

    def guess(self, observed: Observed, guide: Guide) -> Sequence[Array]:
        """The best of a few values for each parameter, tried a pair of parameters at a time.

        Nothing says what a parameter means, so the values are those that a location, a scale, a rate or a
        shape would have.
        """
        choices = self._choices(observed, guide)
        count = len(choices)
        best = [np.broadcast_to(each[0], (len(observed.y), each[0].shape[1])) for each in choices]
        peak = np.full((1, 1), -np.inf)
        for group in list(itertools.combinations(range(count), min(2, count))) * (1 + (count > 2)):
            base = list(best)
            for values in itertools.product(*(choices[i] for i in group)):
                trial = [values[group.index(i)] if i in group else base[i] for i in range(count)]
                total = observed.total(self._log_density(observed, trial, {}))
                better = (total > peak) & np.isfinite(total)
                peak = np.where(better, total, peak)
                best = [np.where(better, new, old) for new, old in zip(trial, best, strict=True)]
        return best

    def _choices(self, observed: Observed, guide: Guide) -> list[list[Array]]:
        y, zero = observed.y, np.zeros((1, 1))
        size = np.abs(y)
        logs = np.log(np.where(size > 0, size, observed.mean(size) / 2))
        centre, level, fitted = _median(observed, y), observed.mean(logs), guide.regress(y)
        spreads = [_median(observed, np.abs(y - centre)), np.sqrt(observed.mean((y - observed.mean(y)) ** 2))]
        if self.estimated[0].scale is IDENTITY:
            spreads.append(_median(observed, np.abs(y - fitted)))
        scales = [np.log(observed.mean(size)), *(np.log(each) for each in spreads)]
        share = LOGIT.forward(
            np.clip(observed.mean(y) / observed.mean(observed.known.get("trials", zero + 1)), 0.01, 0.99)
        )
        pool = {
            "real": [zero, zero + 1, centre, level, -level],
            "positive": [zero, *scales, -scales[0], -scales[2], 2 * scales[2], 2 * (scales[0] - scales[2])],
            "probability": [zero, share, zero - 2, zero + 2],
        }
        choices = []
        for position, (parameter, stated) in enumerate(zip(self.estimated, self.neutral(), strict=True)):
            word, held = self.domains[parameter.name], guide.held(parameter.name)
            values = [stated] if parameter.name in self.start else pool[word]
            if position == 0:
                by_row = [] if parameter.name in self.start else {"real": [y, logs]}.get(word, [logs, -logs])
                values = [
                    guide.regress(np.broadcast_to(v, (max(len(v), len(y)), v.shape[1])))
                    for v in (*values, *by_row)
                ]
            choices.append(values if held is None else [held])
        return choices


def _median(observed: Observed, values: Array) -> Array:
    """The lower median of the rows in use, (B|1, 1)."""
    values, weights = np.broadcast_arrays(values, 1.0 if observed.weights is None else observed.weights)
    order = np.argsort(values, axis=1)
    below = np.cumsum(np.take_along_axis(weights, order, axis=1), axis=1)
    middle = (below >= below[:, -1:] / 2).argmax(axis=1)[:, None]
    return np.take_along_axis(values, np.take_along_axis(order, middle, axis=1), axis=1)


def user_family(
    function: UserFunction, domains: Mapping[str, str], start: Mapping[str, float], discrete: bool
) -> Family:
    """The family, once its declaration agrees with the function and a trial call has shown no mistake."""
    words = {name: word.lower() for name, word in domains.items()}
    for name, word in words.items():
        if word not in _DOMAINS:
            raise InputError(f"parameters.{name}: {unknown('domain', word, _DOMAINS)}")
        if not function.takes([name], 1):
            others = list(function.parameters)[1:]
            raise InputError(f"{function.label}: {unknown('parameter', name, others)}")
    for name, value in start.items():
        if name not in words:
            raise InputError(f"start: {unknown('parameter', name, words)}")
        with np.errstate(all="ignore"):
            if not np.isfinite(_DOMAINS[words[name]][1][0].forward(np.array(value))):
                raise InputError(f"start.{name}: {value:g} is not inside the domain {words[name]}")
    function.check_call([*words, "event", *(each.name for each in _KNOWN)], "the response")
    family = UserFamily(function, words, start, discrete)
    known = {p.name: np.full((1, 1), p.default or 1.0) for p in family.parameters if p.known}
    try:
        with np.errstate(all="ignore"):
            event = {"event": np.ones((1, 1))} if family.censored else {}
            family.call(Observed(np.ones((2, 3)), known | event), family.neutral())
    except FAULTS as error:
        if isinstance(error, _MISTAKES) or "truth value" in str(error):
            raise InputError(
                f"{function.label} is called with NumPy arrays, and failed\n{with_traceback(error)}"
            ) from None
    return family
