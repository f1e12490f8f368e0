"""What a nested formula leaves out of a mixed model, and so which test applies."""

from simstudy.design.formula import Formula, RandomTerm
from simstudy.errors import InputError
from simstudy.methods.mixed.data import factor_of


def _parts(term: RandomTerm) -> set[frozenset[object]]:
    return {frozenset(each) for each in term.terms}


def hosts(reduced: Formula, full: Formula) -> list[int]:
    """For each random term of the reduced formula, the position of the full formula's that holds it."""
    found = []
    for term in reduced.random:
        holding = (
            position
            for position, each in enumerate(full.random)
            if factor_of(each) == factor_of(term) and _parts(term) <= _parts(each)
        )
        if (position := next(holding, None)) is None:
            raise InputError(
                f'{reduced.place}: "{reduced.text}" has a random effect that "{full.text}" lacks'
            )
        found.append(position)
    return found


def keeps_random(reduced: Formula, full: Formula) -> bool:
    mine, theirs = ({(factor_of(t), frozenset(_parts(t))) for t in each.random} for each in (reduced, full))
    return mine == theirs


def keeps_fixed(reduced: Formula, full: Formula) -> bool:
    return len(reduced.terms) == len(full.terms)


def drops(reduced: Formula, full: Formula) -> int:
    """How many of the random terms' own terms it leaves out."""
    return sum(len(each.terms) for each in full.random) - sum(len(each.terms) for each in reduced.random)
