"""A small study, and ways to run it and to compare results folders."""

import json
import os
import queue
import subprocess
import sys
from pathlib import Path
from time import monotonic, sleep
from types import SimpleNamespace

import pandas as pd
from click.testing import CliRunner

import simstudy
from simstudy.cli import main
from simstudy.execution import sandbox

OLS = {"family": "normal", "formula": "y ~ x", "estimator": "ols", "estimates": {"slope": "coef.x"}}
ML = {**OLS, "estimator": "ml"}
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(Path(simstudy.__file__).parent.parent)}


def study(**changes):
    return {
        "seed": 7,
        "replicates": 150,
        "factors": {"n": [8, 20], "b": 0.5},
        "data": {"x": "uniform(0, 1)", "y": "b * x + t(5)"},
        "estimands": {"slope": "b"},
        "methods": {"ols": OLS, "ml": ML},
        **changes,
    }


def write(folder, document, code=None):
    """Write a study file, and mine.py beside it. JSON is YAML."""
    if code:
        (folder / "mine.py").write_text(code, encoding="utf-8")
    (folder / "study.yaml").write_text(json.dumps(document, indent=1), encoding="utf-8")
    return folder / "study.yaml"


def run(document, out, **options):
    return simstudy.run(document, out, **{"jobs": 1, "report": False, **options})


def cli(*words):
    return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


def start(*words, **options):
    command = [sys.executable, "-m", *map(str, words)]
    return subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.DEVNULL, text=True, **options)


def wait_for(condition, seconds=300):
    deadline = monotonic() + seconds
    while not condition():
        assert monotonic() < deadline
        sleep(0.005)


def replicates(folder):
    order = ["scenario", "replicate", "method", "estimand"]
    return pd.read_parquet(folder / "replicates").sort_values(order, ignore_index=True)


def assert_same(folder, fresh):
    pd.testing.assert_frame_equal(replicates(folder), replicates(fresh), check_exact=True)
    assert (folder / "summary.csv").read_bytes() == (fresh / "summary.csv").read_bytes()


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name[0] != "."}


def count_fits(monkeypatch):
    """A list that gains (scenario, method, start, stop) for all the work that is sent to be done."""
    from simstudy.execution.engine import Engine

    asked, compute = [], Engine.compute

    def counting(self, units, *others):
        asked.extend(
            (unit.scenario.number, name, unit.start, unit.stop) for unit in units for name in unit.keys
        )
        compute(self, units, *others)

    monkeypatch.setattr(Engine, "compute", counting)
    return asked


def use_workers(monkeypatch):
    """Send even a small study to the workers."""
    monkeypatch.setattr("simstudy.execution.engine.WORKER_START", -1.0)


def cut_tasks_by_size_alone(monkeypatch):
    """So that a slow machine cuts the work where a quick one does."""
    monkeypatch.setattr("simstudy.execution.schedule._SHORTEST", 1e6)


def time_out_only_hangs(monkeypatch, flag):
    """A timeout fires only once the code has made the file `flag`, so a slow machine causes none."""
    ask = sandbox._Child.ask

    def patiently(child, request, timeout):
        replies = child.replies

        def get(timeout):
            while True:
                try:
                    return replies.get(timeout=timeout)
                except queue.Empty:
                    if flag.exists():
                        flag.unlink()
                        raise

        child.replies = SimpleNamespace(get=get) if timeout else replies
        try:
            return ask(child, request, timeout)
        finally:
            child.replies = replies

    monkeypatch.setattr(sandbox._Child, "ask", patiently)
