"""Covariates taken from a user's data file."""

from pathlib import Path

from simstudy.errors import InputError
from simstudy.study.plan import CovariateTable
from simstudy.study.schema import Covariates


def read_covariates(covariates: Covariates, folder: Path) -> CovariateTable:
    raise InputError("covariates from a file are not built yet")
