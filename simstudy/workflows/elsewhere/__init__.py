"""Estimates made elsewhere, as a results folder: `simstudy summarise`."""

from simstudy.workflows.elsewhere.store import summarise_estimates

__all__ = ["summarise_estimates"]
