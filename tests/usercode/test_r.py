"""Methods and data in R."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from r_support import need_r
from runner_support import (
    OLS,
    assert_same,
    cli,
    count_fits,
    replicates,
    run,
    study,
    time_out_only_hangs,
    use_workers,
    write,
)

import simstudy
from simstudy import InputError
from simstudy.execution import sandbox
from simstudy.usercode import find_function
from simstudy.usercode.calling import calling
from simstudy.usercode.r.process import find_rscript

SCRIPT = r"""
source("helpers.R")
ols <- function(data, level, h0) {
  cat("noise\n"); system("echo more"); message("and more"); closeAllConnections()
  fit <- lm(y ~ x, data)
  list(slope = c(estimate = coef(fit)["x"] + shift, se = sqrt(vcov(fit)["x", "x"]), df = fit$df.residual))
}
noisy <- function(data, nboot = 5, lambda = 0, ...) list(slope = rnorm(1) + nboot + lambda)
make <- function(n, b) {
  x <- runif(n)
  list(x = x, y = b * x + rnorm(n), own = mean(x), arm = factor(rep(c("z", "é"), length = n), c("é", "z")),
       odd = c(NA, seq_len(n - 1) %% 2 == 1), X = matrix(rnorm(2 * n), n), sign = rep("-", n))
}
typed <- function(data, rate) {
  stopifnot(identical(levels(data$arm), c("é", "z")), is.logical(data$odd))
  stopifnot(is.na(data$odd[1]), data$sign == "-")
  list(slope = sum(data$X[, 2] * data$y) * rate + runif(1))
}
echo <- function(data, given) {
  stopifnot(identical(given, matrix(c(1, 3, 2, 4), 2)))
  seen <<- data
  list()
}
back <- function() seen
fates <- function(data) {
  if (data$x[1] < 0.05) stop("no /home/some one/file.csv")
  if (data$x[1] < 0.1) warning("few")
  if (data$x[1] > 0.9 && file.exists("trouble")) {
    if (readLines("trouble") == "crash") quit(status = 3)
    file.create("hanging"); Sys.sleep(600)
  }
  list(slope = data$x[1])
}
scored <- function(data, test) list(slope = nrow(test) + is.data.frame(test))
seeded <- function(n) { set.seed(1); data.frame(y = rnorm(n)) }
typo <- function(data) inner(data)
inner <- function(data) lm(zz ~ x, data)
unnamed <- function(data) 1
flat <- function(data) list(slope = 1, conf.low = 0, conf.high = 2)
whole_fit <- function(data) list(slope = lm(y ~ x, data))
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    need_r()
    folder = tmp_path_factory.mktemp("with r")
    (folder / "fit.R").write_text(SCRIPT, encoding="utf-8")
    (folder / "helpers.R").write_text("shift <- 0\n")
    with sandbox.session():
        yield folder


def in_r(home, name, others=(), keys=(), **changes):
    methods = {"r": {"function": f"fit.R:{name}", **dict(keys)}, **dict(others)}
    return write(
        home, study(**{"replicates": 20, "factors": {"n": 8, "b": 0.5}, "methods": methods} | changes)
    )


def test_lm_agrees_with_least_squares_whatever_r_prints(home, tmp_path, monkeypatch):
    path = in_r(home, "ols", {"ols": OLS}, estimands={"slope": {"truth": "b", "h0": "mean(x) / 5"}})
    results = run(path, tmp_path)
    numbers = ["estimate", "se", "lower", "upper", "p_value"]
    ours, theirs = (results.estimates.query(f"method == '{name}'")[numbers] for name in ("ols", "r"))
    np.testing.assert_allclose(theirs, ours, rtol=1e-10)
    assert results.manifest.versions["R"][0] >= "4"
    asked = count_fits(monkeypatch)
    run(path, tmp_path)
    assert not asked
    (home / "helpers.R").write_text("shift <- 0  # a comment\n")
    run(path, tmp_path)
    assert asked == [(1, "r", 0, 20)]


def test_limits_beside_the_estimate_get_the_list_to_return(home, tmp_path):
    with pytest.raises(InputError) as caught:
        run(in_r(home, "flat"), tmp_path)
    assert str(caught.value).endswith("list(slope = list(estimate = ..., lower = ..., upper = ...))")


def test_values_cross_both_ways_without_loss(home):
    frame = pd.DataFrame(
        {
            "number": [np.pi, 5e-324, np.nan, -np.inf],
            "whole": [1, -2, 3, 2**31 - 1],
            "large": [2**53 - 1, 0, 1, 2],
            "flag": [True, False, True, True],
            "maybe": pd.array([True, None, False, True], "boolean"),
            "text": ["φ", None, "NA", "a b"],
            "grade": pd.Categorical(["low", None, "high", "low"], ["low", "mid", "high"], ordered=True),
        }
    )
    rng, table = np.random.default_rng(1), {name: column.values for name, column in frame.items()}
    echo, back = (find_function(f"fit.R:{name}", home) for name in ("echo", "back"))
    with calling(echo, {"given": [[1, 2], [3, 4]]}) as call:
        call(rng, table)
    with calling(back, {}) as call:
        returned = pd.DataFrame(call(rng))
    pd.testing.assert_frame_equal(
        returned,
        frame.astype({"large": float, "maybe": object})
        .replace({pd.NA: None})
        .assign(number=frame["number"], text=frame["text"], grade=frame["grade"]),
        check_exact=True,
    )


def test_data_and_streams_are_alike_on_any_workers_and_in_the_replayed_lines(home, tmp_path, monkeypatch):
    others = {"noisy": {"function": "fit.R:noisy", "args": {"lambda": 2}}}
    changes = {"data": {"function": "fit.R:make"}, "estimands": {"slope": "own"}}
    path = in_r(home, "typed", others, {"args": {"rate": 0.1}}, **changes)
    table = run(path, tmp_path / "one").estimates
    assert table["estimate"].nunique() == 40 and table["truth"].nunique() == 20
    assert table.query("method == 'noisy'")["estimate"].mean() == pytest.approx(7, abs=0.7)
    monkeypatch.chdir(tmp_path)
    said = cli("replay", "one", "--scenario", 1, "--replicate", 7, "--out", "odd.csv").stdout
    (tmp_path / "again.R").write_text("options(digits = 15)\n" + said.partition("In R:")[2], encoding="utf-8")
    shown = subprocess.check_output([find_rscript(), "again.R"], text=True).split()
    again = [float(word) for before, word in pairwise(shown) if before == "[1]"]
    assert sorted(again) == pytest.approx(sorted(table.query("replicate == 7")["estimate"]), rel=1e-12)
    use_workers(monkeypatch)
    run(path, tmp_path / "two", jobs=2)
    assert_same(tmp_path / "one", tmp_path / "two")


@pytest.mark.parametrize(
    ("trouble", "message"),
    [("crash", "the process died (exit status 3)"), ("hang", "the fit was stopped at its timeout")],
)
def test_errors_warnings_crashes_and_timeouts_count_as_in_python(
    home, tmp_path, monkeypatch, trouble, message
):
    time_out_only_hangs(monkeypatch, home / "hanging")
    path = in_r(home, "fates", keys={"timeout": 0.2} if trouble == "hang" else {}, replicates=24, seed=1)
    (home / "trouble").write_text(f"{trouble}\n")
    troubled = run(path, tmp_path).estimates.sort_values("replicate", ignore_index=True)
    (home / "trouble").unlink()
    run(path, tmp_path)
    x = replicates(tmp_path)["estimate"]
    expected = np.select(
        [x.isna(), x < 0.1, x > 0.9], ["Error: no .../file.csv", "Warning: few", message], ""
    )
    assert troubled["message"].tolist() == expected.tolist() and len(set(expected)) == 4
    assert ((troubled["status"] == "error") == (x.isna() | (x > 0.9))).all()


def test_test_data_arrive_as_a_data_frame(home, tmp_path):
    assert set(run(in_r(home, "scored", test_data={"n": 11}), tmp_path).estimates["estimate"]) == {12}


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("typo", {}, r"(?s)object 'zz' not found.*in lm\(zz ~ x, data\)\n  in inner\(data\)"),
        ("unnamed", {}, "must return a named list"),
        ("whole_fit", {}, "must return named lists of numbers"),
        ("typed", {}, 'cannot be filled: unknown name "rate"'),
        ("tyop", {}, 'unknown function "tyop"'),
        (
            "ols",
            {"data": {"function": "fit.R:seeded"}},
            "identical data in every replicate. Do not call set.seed",
        ),
    ],
)
def test_a_mistake_is_explained(home, tmp_path, name, changes, words):
    with pytest.raises(InputError, match=words):
        run(in_r(home, name, **changes), tmp_path)


def test_a_fault_in_the_script_names_its_line(home):
    (home / "broken.R").write_text("a <- 1\nf <- function(data) )\n")
    with pytest.raises(InputError, match=r"broken\.R:2:\d+: unexpected"):
        find_function("broken.R:f", home)


def test_a_reinstalled_package_recomputes(home, tmp_path, monkeypatch):
    def install(value):
        (source / "R" / "k.R").write_text(f"k <- function() {value}")
        line = "install.packages('mine', 'lib', repos = NULL, type = 'source')"
        subprocess.run([find_rscript(), "-e", line], cwd=tmp_path, check=True, capture_output=True)

    ((source := tmp_path / "mine") / "R").mkdir(parents=True)
    (tmp_path / "lib").mkdir()
    (source / "DESCRIPTION").write_text("Package: mine\nVersion: 0.1\n")
    (source / "NAMESPACE").write_text("export(k)\n")
    # What it returns does not show the change.
    (tmp_path / "fit.R").write_text(".libPaths('lib')\nf <- function(data) list(slope = 0 * mine::k())")
    path, asked = in_r(tmp_path, "f"), count_fits(monkeypatch)
    for value, runs in ((1, 1), (None, 1), (2, 2)):
        if value:
            install(value)
        assert run(path, tmp_path / "out").manifest.versions["R mine"] == "0.1"
        assert len(asked) == runs


def test_rscript_is_found_off_the_path_or_else_asked_for(tmp_path, monkeypatch):
    def install(folder):
        (folder / "bin").mkdir(parents=True)
        (program := folder / "bin" / ("Rscript.exe" if sys.platform == "win32" else "Rscript")).touch(0o755)
        return str(program).lower()

    for name in ("PATH", "R_HOME", "ProgramFiles", "LOCALAPPDATA"):
        monkeypatch.setenv(name, str(tmp_path))
    (tmp_path / "fit.R").write_text("")
    with pytest.raises(InputError, match="Install R from"):
        simstudy.check(write(tmp_path, study(methods={"r": {"function": "fit.R:f"}})))
    *_, latest = (install(tmp_path / "R" / f"R-{version}") for version in ("4.9.1", "4.10.0"))
    assert find_rscript().lower() == latest
    assert install(tmp_path) == find_rscript().lower()
