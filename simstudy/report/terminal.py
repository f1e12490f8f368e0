"""The summary as a table in the terminal."""

from simstudy.store.folder import Folder


def print_summary(folder: Folder) -> None:
    """Print the main measures with their Monte Carlo SEs, and the failures."""
