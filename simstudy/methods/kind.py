"""What a kind of method registers."""

from collections.abc import Callable
from dataclasses import dataclass

from simstudy.methods.options import Options
from simstudy.methods.protocol import Procedure


@dataclass(frozen=True)
class Kind:
    """A method is of this kind if it has the `key`, with one of any `names` as its value, and `claims` holds.

    `read` notes any faults in the options, and gives None where they leave too little to go on with.
    `label` begins the refusal of a key that it did not ask for: "a Cox model takes no link".
    """

    label: str
    key: str
    read: Callable[[Options], Procedure | None]
    names: tuple[str, ...] = ()
    claims: Callable[[Options], bool] = lambda options: True
