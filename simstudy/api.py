"""The names that `import simstudy` offers."""

from simstudy.workflows.results import Results, load
from simstudy.workflows.run import run

__all__ = ["Results", "load", "run"]
