"""A study's methods on real data: `simstudy fit`."""

from simstudy.workflows.real.fits import Fits, fit_data

__all__ = ["Fits", "fit_data"]
