"""Estimates made elsewhere, as a results folder: `simstudy summarise`."""

from simstudy.workflows.summarise.summarise import summarise_estimates

__all__ = ["summarise_estimates"]
