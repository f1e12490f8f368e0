"""When a run compiles, and that no number depends on it."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import simstudy
from simstudy.draw.seeds import blocks
from simstudy.draw.ziggurat import in_run_of
from simstudy.execution import sandbox, sandboxed_block
from simstudy.execution.block import DrawnBlock
from simstudy.execution.warm_up import warm_up, warm_up_samplers
from simstudy.numerics.compiled import Kernel
from simstudy.numerics.kernel_cache import NOTICE
from simstudy.study.build import make_plan
from simstudy.workflows.examples import TEACHING_ORDER

STUDY = """
seed: 1
factors: {n: 20000}
data: {x: normal(), y: normal(x)}
estimands: {slope: 1}
methods:
  ols: {family: normal, formula: y ~ x, estimates: {slope: coef.x}, timeout: 600}
"""


@pytest.fixture
def called(monkeypatch):
    """The kernels that are called, each with its arguments' types."""
    found, call = set(), Kernel.__call__

    def recorded(self, *arguments):
        import numba

        if not self.on_arrays:
            Kernel.any_loaded = True
            found.add((self, *map(numba.typeof, arguments)))
        return call(self, *arguments)

    monkeypatch.setattr(Kernel, "__call__", recorded)
    monkeypatch.setattr(Kernel, "any_loaded", False)
    return found


def fit_last_block(scenario, replicates):
    drawn = DrawnBlock(scenario, next(blocks(scenario, replicates - 1, replicates)))
    for name in scenario.methods:
        drawn.fit(name, range(1))


@pytest.mark.parametrize("name", TEACHING_ORDER)
def test_no_lesson_waits_for_the_compiler(name, called):
    plan = make_plan(Path(__file__).parents[2] / "configs" / f"{name}.yaml")
    largest = max(plan.scenarios, key=lambda each: each.rows)
    warm_up(largest, largest.methods, plan.study.replicates)
    with in_run_of(sum(each.rows for each in plan.scenarios) * plan.study.replicates):
        fit_last_block(largest, plan.study.replicates)
    assert not called


@pytest.mark.parametrize(("y", "compiles"), [("normal()", True), ("bernoulli(0.5)", False)])
def test_a_large_grid_of_short_scenarios_compiles_for_normal_draws_alone(y, compiles, called):
    methods = {"m": {"estimates": {"a": "mean(y)"}}}
    study = {"seed": 1, "factors": {"n": 9}, "data": {"y": y}, "estimands": {"a": 0}, "methods": methods}
    with in_run_of(10**9):
        warm_up_samplers(make_plan(study).scenarios[0])
    assert bool(called) == compiles


@pytest.mark.parametrize("family", ["normal", "bernoulli", "poisson", "negative_binomial"])
@pytest.mark.parametrize("options", [{}, {"interval": "bootstrap", "resamples": 19}])
def test_warming_up_compiles_all_that_a_long_run_calls(family, options, called):
    method = {"family": family, "formula": "y ~ x", "estimates": {"a": "coef.x"}, **options}
    data = {"x": "normal()", "y": "bernoulli(0.4)"}
    study = {"seed": 1, "factors": {"n": 2001}, "data": data, "estimands": {"a": 0}, "methods": {"m": method}}
    (scenario,), replicates = make_plan(study).scenarios, 200 if options else 1000
    warm_up(scenario, ["m"], replicates)
    warm_up_samplers(scenario)
    warmed = set(called)
    fit_last_block(scenario, replicates)
    assert warmed and called == warmed


def test_a_timeout_counts_neither_compiling_nor_imports(tmp_path):
    def loaded_by_a_fit(scenario, block):
        called, call = set(), Kernel.__call__
        Kernel.__call__ = lambda self, *arguments: called.add(self) or call(self, *arguments)
        sandboxed_block.hold(scenario, block)
        kernels, modules = set(called), set(sys.modules)
        sandboxed_block.held().fit("ols", range(1))
        return bool(kernels), len(called - kernels), sys.modules.keys() - modules

    (tmp_path / "study.yaml").write_text(STUDY)
    (scenario,) = make_plan(tmp_path / "study.yaml").scenarios
    with sandbox.session():
        assert sandbox.call(loaded_by_a_fit, scenario, next(blocks(scenario, 139, 140))) == (True, 0, set())


def test_a_first_long_run_says_that_it_compiles_and_gives_what_any_other_does(tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY)

    def run(out, *options):
        command = [
            sys.executable,
            "-m",
            "simstudy",
            "run",
            "study.yaml",
            "--no-report",
            "--out",
            out,
            *options,
        ]
        variables = os.environ | {"SIMSTUDY_CACHE_DIR": str(tmp_path / "cache")}
        said = subprocess.run(
            command, cwd=tmp_path, env=variables, check=True, capture_output=True, text=True
        )
        return said.stderr.count(NOTICE), simstudy.load(tmp_path / out).estimates

    first, long = run("long", "--replicates", "140")
    second, shorter = run("shorter", "--replicates", "90", "--jobs", "1")
    assert (first, second, set(long.status)) == (1, 0, {"ok"})
    pd.testing.assert_frame_equal(long.iloc[:90], shorter, check_exact=True)
