"""A study's methods on real data: `simstudy fit`."""

from simstudy.workflows.fit.fits import Fits, fit_data

__all__ = ["Fits", "fit_data"]
