"""A family made from a user's log-density."""

from collections.abc import Mapping

from simstudy.errors import InputError
from simstudy.families.base import Family
from simstudy.usercode import UserFunction


def user_family(
    function: UserFunction, domains: Mapping[str, str], start: Mapping[str, float], discrete: bool
) -> Family:
    raise InputError("users' likelihoods are not built yet")
