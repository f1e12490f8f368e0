"""Every kind of method. A new kind is one folder, and one line here."""

from simstudy.errors import unknown
from simstudy.methods.classical.read import CLASSICAL
from simstudy.methods.compose.read_choice import CHOICE
from simstudy.methods.function.read import FUNCTION
from simstudy.methods.gee.read import GEE
from simstudy.methods.gls.read import GLS
from simstudy.methods.instruments.read import INSTRUMENTS
from simstudy.methods.kind import Kind
from simstudy.methods.likelihood.read import LIKELIHOOD
from simstudy.methods.meta.read import META_ANALYSIS
from simstudy.methods.mixed.read import MIXED
from simstudy.methods.options import Options, as_choice
from simstudy.methods.statistic.read import STATISTIC
from simstudy.methods.survival.read import SURVIVAL

# A method is of the first kind that claims it.
KINDS: list[Kind] = [
    FUNCTION,
    CHOICE,
    INSTRUMENTS,
    MIXED,
    GEE,
    GLS,
    LIKELIHOOD,
    META_ANALYSIS,
    STATISTIC,
    *SURVIVAL,
    *CLASSICAL,
]
_OTHER_METHODS = (
    "A regression, a mean or a proportion has a family, as in "
    "{family: bernoulli, formula: y ~ 1, estimates: {NAME: fit.p}}. A statistic is written "
    "{estimates: {NAME: median(y)}}, and anything else {function: fit.R:name}"
)


def register(kind: Kind) -> None:
    """Add a kind from outside the package. It goes before the others."""
    KINDS.insert(0, kind)


def find_kind(options: Options) -> Kind | None:
    """The kind that a method's keys name. Where there is none, the fault is noted."""
    named = [key for key in ("family", "procedure", "function", "choose") if key in options]
    if len(named) > 1:
        options.refuse(named[1], f"a method has one of {named[0]} and {named[1]}, not both")
        return None
    key = named[0] if named else "estimates"
    word = as_choice(str(options.given.get(key)))
    for kind in KINDS:
        if kind.key == key and (not kind.names or word in kind.names) and kind.claims(options):
            return kind
    known = [name for kind in KINDS if kind.key == "procedure" for name in kind.names]
    if key == "procedure":
        message = unknown(key, str(options.given[key]), known)
        options.refuse(key, message if message.endswith("?") else f"{message}. {_OTHER_METHODS}")
    else:
        advice = (
            f"A statistic is written estimates: {{{next(iter(options.context.estimands), 'NAME')}: mean(y)}}"
        )
        if "formula" in options:
            advice = f"The procedures are {', '.join(known)}. "
            advice += 'For R\'s lm(), add "family: normal" and "estimator: ols"'
        options.refuse("family", f"a method needs a family, a procedure or a function. {advice}")
    return None
