"""What a study's aim asks, which decides what its report says first. No claim depends on it."""

import re

from simstudy.report.contents import Contents
from simstudy.report.words import POWER, SIZE, STATUS_RATES, UNKNOWN_NULL, nominal

DISTRIBUTION = "sampling distribution"
# Words of an aim or a title, and the measure that they ask for. The first that the study has is taken.
_ASKING = {
    SIZE: r"type i error|true null|false positive",
    POWER: r"\bpower|sample size|how many",
    "coverage": r"\bcover|interval",
    "bias": r"\bbias",
    "rmse": r"\br?mse\b|squared error|precis|\b(in)?efficien|accura",
    DISTRIBUTION: DISTRIBUTION,
}


def _words(contents: Contents) -> list[str]:
    return [str(contents.study.get(key, "")).lower() for key in ("aim", "title")]


def asked_measure(contents: Contents) -> str:
    """The measure that the study names, if it names one that it has."""
    known = {name for estimand in contents.subjects for name in contents.measures(estimand)}
    known |= {POWER} if UNKNOWN_NULL in known else set()
    known |= {DISTRIBUTION} if "empirical_se" in known else set()
    asking = {name: rf"\b{re.escape(name.lower())}\b" for name in contents.own_measures} | _ASKING
    named = [name for text in _words(contents) for name, words in asking.items() if re.search(words, text)]
    if (solved := contents.study.get("solve")) is not None:
        named.append(POWER if solved.get("measure", "rejection") == "rejection" else solved["measure"])
    return next((name for name in named if name in known), "")


def planned_measure(contents: Contents, estimand: str) -> str:
    """The rate for which a sample size is found. If the study asks for power, a test whose hypothesis the
    report cannot know has its sample size too.
    """
    unknown = contents.has(estimand, UNKNOWN_NULL) and not contents.has(estimand, POWER)
    return UNKNOWN_NULL if unknown and asked_measure(contents) == POWER else POWER


def wanted_rate(contents: Contents, estimand: str) -> str:
    """As in "80% power"."""
    share = nominal(wanted_power(contents))
    return (
        f"{share} power" if planned_measure(contents, estimand) == POWER else f"a rejection rate of {share}"
    )


def wanted_power(contents: Contents) -> float:
    """That of the study's `solve` or of its aim, or else the customary 80%."""
    solved = contents.study.get("solve", {})
    if "target" in solved and solved.get("measure", "rejection") == "rejection":
        return float(solved["target"])
    stated = re.search(r"\b([1-9]\d) ?% power|power of ([1-9]\d) ?%", " ".join(_words(contents)))
    return int(stated[1] or stated[2]) / 100 if stated else 0.8


def answered_measures(contents: Contents, estimand: str, lead: str = "") -> list[str]:
    """The measures by which the methods are judged at a glance, with `lead` first."""
    bias = "median_bias" if contents.summary(estimand, "bias").finite_only.any() else "bias"
    usual = [bias if contents.has(estimand, bias) else "mean", "coverage", "rmse", SIZE, POWER, UNKNOWN_NULL]
    same = {"bias": bias} | ({"mean": bias} if contents.has(estimand, bias) else {})
    same |= dict.fromkeys((POWER, UNKNOWN_NULL), planned_measure(contents, estimand))
    first = [] if lead in (*STATUS_RATES, "rejection") else [same.get(lead, lead)]
    own = list(contents.own_measures)
    wanted = dict.fromkeys(first + own + usual if lead in own else first + usual + own)
    return [name for name in wanted if contents.has(estimand, name)]
