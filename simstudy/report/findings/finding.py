"""One sentence of the findings."""

from dataclasses import dataclass

from simstudy.report.words import series

ALARMING = 5  # the weight of what puts the whole study in doubt: too few replicates, or theory gainsaid


@dataclass(frozen=True)
class Finding:
    """`text` follows "With METHODS, " where there are methods. `weight` says how much it matters, and is 0
    where all is well. The estimand, the measure and the scenario are those that show it best.
    """

    topic: str
    methods: tuple[str, ...]
    text: str
    weight: float = 0
    estimand: str = ""
    measure: str = ""
    scenario: int | None = None

    def __str__(self) -> str:
        return f"With {series(self.methods)}, {self.text}" if self.methods else self.text
