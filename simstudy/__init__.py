"""Monte Carlo simulation studies from a short YAML file."""

from importlib import import_module
from typing import TYPE_CHECKING

from simstudy.errors import InputError as InputError
from simstudy.errors import RunError as RunError
from simstudy.version import __version__ as __version__

# Each name is imported on first use, so that `--help` and the workers start without pandas.
_MODULES = {
    "methods.function.from_statsmodels": "from_statsmodels",
    "study.schema": "Covariates Estimand FromFactor Likelihood Method Precision Question SimulatedTruth "
    "Solve SolvedConstant Study TestData Theory",
    "usercode": "batched",
    "workflows.check": "Check check",
    "workflows.explore": "explore_study export_page",
    "workflows.summarise": "summarise_estimates",
    "workflows.merge": "merge",
    "workflows.fit": "Fits fit_data",
    "workflows.rebuild": "rebuild",
    "workflows.replay": "Replay replay",
    "workflows.results": "Results load",
    "workflows.run": "run",
    "workflows.solve": "solve",
    "workflows.verify": "Verdict verify",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

if TYPE_CHECKING:
    from simstudy.methods.function.from_statsmodels import from_statsmodels as from_statsmodels
    from simstudy.study.schema import Covariates as Covariates
    from simstudy.study.schema import Estimand as Estimand
    from simstudy.study.schema import FromFactor as FromFactor
    from simstudy.study.schema import Likelihood as Likelihood
    from simstudy.study.schema import Method as Method
    from simstudy.study.schema import Precision as Precision
    from simstudy.study.schema import Question as Question
    from simstudy.study.schema import SimulatedTruth as SimulatedTruth
    from simstudy.study.schema import Solve as Solve
    from simstudy.study.schema import SolvedConstant as SolvedConstant
    from simstudy.study.schema import Study as Study
    from simstudy.study.schema import TestData as TestData
    from simstudy.study.schema import Theory as Theory
    from simstudy.usercode import batched as batched
    from simstudy.workflows.check import Check as Check
    from simstudy.workflows.check import check as check
    from simstudy.workflows.explore import explore_study as explore_study
    from simstudy.workflows.explore import export_page as export_page
    from simstudy.workflows.fit import Fits as Fits
    from simstudy.workflows.fit import fit_data as fit_data
    from simstudy.workflows.merge import merge as merge
    from simstudy.workflows.rebuild import rebuild as rebuild
    from simstudy.workflows.replay import Replay as Replay
    from simstudy.workflows.replay import replay as replay
    from simstudy.workflows.results import Results as Results
    from simstudy.workflows.results import load as load
    from simstudy.workflows.run import run as run
    from simstudy.workflows.solve import solve as solve
    from simstudy.workflows.summarise import summarise_estimates as summarise_estimates
    from simstudy.workflows.verify import Verdict as Verdict
    from simstudy.workflows.verify import verify as verify
else:
    __all__ = ["InputError", "RunError", *_HOMES]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'simstudy' has no attribute {name!r}")
        return getattr(import_module(f"simstudy.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
