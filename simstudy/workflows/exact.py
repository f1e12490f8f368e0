"""Answers without Monte Carlo error: enumeration, stated theory, and the Cramér-Rao bound."""

from pathlib import Path

from simstudy.study.plan import Plan


def write_exact(plan: Plan, folder: Path) -> None:
    """Write exact.csv and curves.csv, unless those in the folder are still right for this plan."""
