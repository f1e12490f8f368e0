"""Tests that need R skip without it, and say so. In CI they fail instead."""

import os
import subprocess
from functools import cache

import pytest

from simstudy import InputError
from simstudy.usercode.r.process import find_rscript


@cache
def _lacking(package):
    try:
        failed = subprocess.run([find_rscript(), "-e", f"library({package})"], capture_output=True)
    except InputError:
        return "R"
    return f"R's package {package}" * bool(failed.returncode)


def need_r(package="base"):
    if lacking := _lacking(package):
        (pytest.fail if "CI" in os.environ else pytest.skip)(f"needs {lacking}")
