"""Finding, hashing and loading users' code."""

import functools
import pickle
import re
import subprocess
import sys
import threading
import traceback

import numpy as np
import pandas as pd
import pytest
from runner_support import ENVIRONMENT

from simstudy import InputError
from simstudy.usercode import find_function

METHODS = """
import numpy as np
from helpers import shift
from tools.scale import factor

K = 1

def inner():
    return K

def f(data):
    from tools import late
    return (inner() + shift + late.EXTRA) * factor

def other(data):
    return 7
"""
PROJECT = {
    "methods.py": METHODS,
    "helpers.py": "shift = 10",
    "tools/__init__.py": "",
    "tools/scale.py": "from .base import factor",
    "tools/base.py": "factor = 2",
    "tools/late.py": "EXTRA = 100",
    "unused.py": "x = 1",
}


def project(folder, files=PROJECT):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return find_function("methods.py:f", folder)


@pytest.mark.parametrize(
    ("file", "old", "new", "result"),
    [
        ("methods.py", "K = 1", "K = 2", 224),
        ("methods.py", "return K", "return -K", 218),
        ("helpers.py", "10", "20", 242),
        ("tools/base.py", "2", "3", 333),
        ("tools/late.py", "100", "0", 22),
        ("methods.py", "return 7", "return 8", 222),
        ("methods.py", "K = 1", "# a comment\nK = 1\ndef added(data): pass", 222),
        ("unused.py", "1", "2", 222),
    ],
)
def test_the_digest_changes_with_just_the_edits_that_matter(tmp_path, file, old, new, result):
    before = project(tmp_path)
    assert before.load().function(None) == 222
    after = project(tmp_path, {file: PROJECT[file].replace(old, new)})
    assert after.load().function(None) == result
    assert (after.digest == before.digest) == (result == 222)
    assert after.libraries == {"numpy": np.__version__}
    assert "helpers" not in sys.modules


def test_a_function_reached_by_reflection_counts(tmp_path):
    text = "def g(): return 1\ndef f(data): return globals()['g']()"
    assert project(tmp_path, {"methods.py": text}) != project(
        tmp_path, {"methods.py": text.replace("1", "2")}
    )


@pytest.mark.parametrize(
    ("code", "counts"),
    [
        ('def f(data): return smf.ols("y ~ g(x)", data)', True),
        ('def f(data, rng): return data.query("x > @g()")', True),
        ("def f(data, model): return smf.ols(model, data)", True),
        ('def f(data, rng): return {"g": smf.ols("y ~ x", data)}', False),
    ],
)
def test_a_function_that_only_a_formula_names_counts(tmp_path, code, counts):
    text = f"import statsmodels.formula.api as smf\ndef g(x=0): return x + 1\n{code}"
    before, after = (project(tmp_path, {"methods.py": each}) for each in (text, text.replace("1", "2")))
    assert (before != after) == counts


def test_a_file_read_on_import_counts(tmp_path):
    text = (
        "from pathlib import Path\nK = Path(__file__).with_name('k.txt').read_text()\ndef f(data): return K"
    )
    before = project(tmp_path, {"methods.py": text, "k.txt": "1"})
    assert before.load().function(None) == "1"
    after = project(tmp_path, {"k.txt": "2"})
    assert after != before and after.load().function(None) == "2"


def test_the_digest_does_not_depend_on_the_folder(tmp_path):
    assert project(tmp_path / "a").digest == project(tmp_path / "b").digest


def test_a_copy_of_a_project_reads_its_own_files(tmp_path):
    text = "from pathlib import Path\ndef f(data): return Path(__file__).with_name('k.txt').read_text()"
    for name in "ab":
        assert project(tmp_path / name, {"methods.py": text, "k.txt": name}).load().function(None) == name


def test_a_traceback_shows_the_line_that_ran(tmp_path):
    function = project(tmp_path, {"methods.py": "def f(data):\n    return 1 / 0  # here\n"})
    (tmp_path / "methods.py").unlink()
    with pytest.raises(ZeroDivisionError) as caught:
        function.load().function(None)
    assert 'methods.py", line 2, in f\n    return 1 / 0  # here' in "".join(traceback.format_tb(caught.tb))


@pytest.mark.parametrize(
    ("reference", "text", "words"),
    [
        ("method.py:f", "", 'unknown file "method.py". Did you mean "methods.py"?'),
        ("methods.py", "", "as in analysis.py:welch"),
        ("methods.py:welsh", "def welch(data): pass", 'Did you mean "welch"?'),
        ("methods.py:f", "x = 1\ndef f(data:\n", "methods.py:2: '(' was never closed"),
        (
            "methods.py:f",
            "import no_such_library",
            "line 1, in <module>\n    import no_such_library\nModuleNot",
        ),
        ("methods.py:f", "raise SystemExit(3)", "SystemExit: 3"),
        ("methods.py:f", "f = 3", "f is not a function"),
    ],
)
def test_a_fault_in_the_file_is_explained(tmp_path, reference, text, words):
    (tmp_path / "methods.py").write_text(text)
    with pytest.raises(InputError, match=re.escape(words)):
        find_function(reference, tmp_path)


def digest_of(text, **values):
    scope = {"__name__": "__main__", "np": np, "pd": pd, "functools": functools, **values}
    exec(text, scope)
    return find_function(scope["f"], None).digest


@pytest.mark.parametrize(
    "text",
    [
        "def f(data): return K",
        "def f(data, k=K): return k",
        "def f(data, *, k=K): return k",
        "f = (lambda k: lambda data: k)(K)",
        "def g(): return [K for _ in 'a']\ndef f(data): return g()",
        "A = np.full(5000, 0.0); A[2500] = K\ndef f(data): return A",
        "T = pd.DataFrame({'a': ['u', str(K)]})\ndef f(data): return T",
        "f = functools.partial(lambda data, k: k, k=K)",
        "class C:\n @property\n def k(self): return K\n def __call__(self, data): return self.k\nf = C()",
        "class C:\n    def m(self, data): return self.k\nc = C(); c.k = K; f = c.m",
        "@functools.cache\ndef g(): return K\ndef f(data): return g()",
        "g = np.vectorize(lambda x: K)\ndef f(data): return g(1)",
        "def f(data): return K if data else f(1)",
        "def g(x): return K\nFORMULA = 'y ~ g(x)'\ndef f(data): return FORMULA",
        "def f(data): return data.query('y > @K')",
    ],
)
def test_a_function_from_python_is_hashed_with_all_that_it_uses(text):
    assert digest_of(text, K=1) == digest_of(f"\n\n{text}", K=1, unused=2) != digest_of(text, K=2)


def test_a_formula_in_a_notebook_finds_the_notebooks_globals():
    scope = {"__name__": "__main__", "results": threading.Lock()}
    exec(
        "import numpy as np, statsmodels.formula.api as smf\n"
        "K, cut = 3, 0\ndef scaled(y): return K * y\n"
        "def f(data):\n"
        "    'results.csv'\n"
        "    return smf.ols('scaled(np.log(y)) ~ 1', data.query('y > @cut')).fit().params.iloc[0]",
        scope,
    )
    copy = find_function(scope["f"], None).load().function
    assert copy(pd.DataFrame({"y": [-1, 1, 4]})) == pytest.approx(3 * np.log(2))


def test_what_cannot_be_sent_to_a_worker_is_refused():
    with pytest.raises(InputError, match="cannot be sent to a worker"):
        digest_of("def f(data): return lock", lock=threading.Lock())


SCRIPT = """
import pathlib, pickle, sys
from dataclasses import dataclass
from numpy.random import normal
import helpers
from simstudy.usercode import find_function

@dataclass
class Settings:
    names: set

SETTINGS = Settings({"a", "b", "c", "d"})

def f(data):
    normal()
    return helpers.shift + len(SETTINGS.names) + (data in {"x", "y", "z"})

found = [find_function(f, None), find_function("methods.py:f", pathlib.Path())]
sys.stdout.buffer.write(pickle.dumps(found))
"""


def test_code_has_one_digest_in_every_process_and_runs_without_its_files(tmp_path):
    for name, text in {**PROJECT, "script.py": SCRIPT}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text.replace("K = 1", "K = 3"))
    sent = []
    for seed in "12":
        sent.append(
            subprocess.run(
                [sys.executable, "script.py"],
                cwd=tmp_path,
                env=ENVIRONMENT | {"PYTHONHASHSEED": seed},
                capture_output=True,
                check=True,
            )
        )
    for path in tmp_path.rglob("*.py"):
        path.unlink()
    first, second = (pickle.loads(each.stdout) for each in sent)
    assert first == second
    assert [each.load().function("x") for each in first] == [15, 226]
