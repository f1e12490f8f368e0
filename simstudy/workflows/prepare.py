"""What has to be found out before a plan can be run."""

from pathlib import Path

from simstudy.study.plan import Plan


def prepare(plan: Plan, folder: Path | None = None) -> Plan:
    """The plan with a number for each simulated truth, and the estimands that each user's method gives.

    Answers found in `folder` are reused. Nothing is written: `remember` does that.
    """
    return plan


def remember(plan: Plan, folder: Path) -> None:
    """Keep what `prepare` found, so that the next run need not compute it."""
