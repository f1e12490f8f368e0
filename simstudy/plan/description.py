"""A method in words. A results folder keeps this, so that a report need know no kind of method."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

FROM_SE = ("wald", "t", "wald_link")  # the intervals that are an estimate ± a multiple of its SE


@dataclass(frozen=True)
class Aims:
    """What a study asks of its estimands, as far as the wording goes.

    `tested` are those with a stated h0. The truths of those `sampled` are a population's, from which the
    covariates are drawn anew in each replicate. `rows` is the size of the data, if there is only one.
    """

    tested: Collection[str] = ()
    sampled: Collection[str] = ()
    rows: int | None = None


@dataclass(frozen=True)
class Description:
    """`text` completes "The method used ...": the `subject`, fitted `by` something, with some `details`.

    Whole sentences come `before` and `after` it, as for the steps of an analysis. `heading` is a short line.
    `estimates` says how each estimand is estimated, and `tests` names the rows that are only tests. `nulls`
    has the value that is tested where the study states none. `caveats` has, for an estimand, a sentence on
    why its intervals may be too short, and what mends that. `choices` are the methods that it picks among.
    A method that has no test at all, but would have with an h0, names its estimands as `untested`.
    Unless `interval_uses_se`, a wrong SE cannot explain its coverage.
    """

    subject: str
    heading: str = ""
    by: str = ""
    details: Mapping[str, str] = field(default_factory=dict)
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    estimates: Mapping[str, str] = field(default_factory=dict)
    tests: tuple[str, ...] = ()
    nulls: Mapping[str, str] = field(default_factory=dict)
    caveats: Mapping[str, str] = field(default_factory=dict)
    fallback: str = ""
    choices: tuple[str, ...] = ()
    untested: tuple[str, ...] = ()
    interval_uses_se: bool = True

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "Description":
        tuples: dict[str, Any] = {
            name: tuple(value) for name, value in fields.items() if isinstance(value, list)
        }
        return cls(**{**fields, **tuples})

    @property
    def text(self) -> str:
        parts = [self.subject]
        if self.by:
            parts.append(f"fitted by {self.by}")
        if self.details:
            parts.append(f"with {listed(list(self.details.values()))}")
        if self.fallback:
            parts.append(f"and {self.fallback} where that failed")
        return ", ".join(parts)


def listed(phrases: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(phrases[:-1])} {word} {phrases[-1]}" if len(phrases) > 1 else "".join(phrases)


def merged(variants: Sequence[Description], factors: Sequence[str]) -> Description:
    """One description of a method whose options these factors set. It keeps only the caveats of them all."""

    def either(phrases: list[str], word: str = "or") -> str:
        distinct = [phrase for phrase in dict.fromkeys(phrases) if phrase]
        cause = f" (set by the factor{'s' * (len(factors) > 1)} {listed(factors)})"
        return listed(distinct, word) + cause * (len(distinct) > 1)

    def either_sentence(sentences: Sequence[str]) -> str:
        text = either([each[:1].lower() + each[1:].removesuffix(".") for each in sentences])
        return f"{text[:1].upper()}{text[1:]}."

    first = variants[0]
    topics = dict.fromkeys(topic for each in variants for topic in each.details)
    return replace(
        first,
        subject=either([each.subject for each in variants]),
        by=either([each.by for each in variants]),
        details={topic: either([each.details.get(topic, "") for each in variants]) for topic in topics},
        before=tuple(map(either_sentence, zip_longest(*(each.before for each in variants), fillvalue=""))),
        after=tuple(dict.fromkeys(sentence for each in variants for sentence in each.after)),
        interval_uses_se=any(each.interval_uses_se for each in variants),
        caveats={
            name: text
            for name, text in first.caveats.items()
            if all(each.caveats.get(name) == text for each in variants)
        },
    )
