"""Study files as people type and save them: the clean result, or file, line and cause."""

import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from simstudy import InputError
from simstudy.cli import main
from simstudy.study.build import make_plan

CLEAN = """\
title: Fish
seed: 1
replicates: 100000
factors:
  n: [10, 30]
  N: 10
  phi: [0.05, 0.25]
data:
  x: normal(0, 1)
  y: binomial(trials=N, p=phi)
estimands:
  survival: phi
methods:
  binomial:
    family: binomial
    formula: y ~ 1
    trials: N
    se: hc3
    estimates:
      survival: fit.p
"""


def plan_of(tmp_path, text, encoding="utf-8"):
    (tmp_path / "s.yaml").write_bytes(text.encode(encoding))
    return make_plan(tmp_path / "s.yaml")


def essence(plan):
    return plan.study.replicates, [scenario.fingerprint("binomial") for scenario in plan.scenarios]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("title", "\ufefftitle"),
        ("\n", "\r\n"),
        ("\n", "  \n"),
        ("  ", "    "),
        ("  ", "\u00a0\u00a0"),
        ("100000", "1e5"),
        ("100000", "100_000"),
        ("family: binomial", "family: Binomial"),
        ("binomial(", "Binomial( "),
        ("hc3", "HC3"),
        ("[10, 30]", "[10,30]"),
        ("[10, 30]", "[10.0, 3e1]"),
        ("[10, 30]", "\n    - 10\n    - 30"),
        ("[10, 30]", "seq(10, 30, 20)"),
        ("0.25]", "1/4]"),
        ("0.05", ".05"),
        ("trials=N, p=phi", "p = phi, trials = N"),
        ("y ~ 1", '"y~1"'),
        ("title: Fish", "---\ntitle: 2024\naim:"),
        ("    family: binomial\n", "    <<: {family: binomial}\n"),
    ],
)
def test_ordinary_variations_give_the_clean_study(tmp_path, old, new):
    assert essence(plan_of(tmp_path, CLEAN.replace(old, new))) == essence(plan_of(tmp_path, CLEAN))


@pytest.mark.parametrize(
    "name", ["lambda", "φ", "ϕ", "µ", "survie_é", "e\u0301", "gamma", "t", "in", "no", "pi", "p.true"]
)
def test_any_reasonable_name_works(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path("s.yaml").write_text(CLEAN.replace("phi", name), encoding="utf-8")
    result = CliRunner().invoke(main, ["run", "s.yaml", "--replicates", "20", "--no-report"])
    assert result.exit_code == 0, result.output
    assert Path("results/s/summary.csv").read_text(encoding="utf-8").count(",binomial,survival,bias,") == 4


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("  N: 10", "\tN: 10", 6, "tab"),
        ("  N: 10", "  N: 10\n  N: 12", 7, "given twice, first on line 6"),
        ("  N: 10", "   N: 10", 6, "indented"),
        ("  N: 10", "  N:10", 6, "space after the colon"),
        ("[10, 30]", "[1,000]", 5, "two values"),
        ("[10, 30]", "[500, 1,500]", 5, "two values"),
        ("[10, 30]", "[10, 30", 5, "not closed"),
        ("[10, 30]", "10, 30", 5, "Write: [10, 30]"),
        ("[10, 30]", "[10, 10]", 5, "given twice"),
        ("[10, 30]", "2.5", 5, "whole number"),
        ("  n: [10, 30]\n", "", 4, "n, the number of rows, is missing"),
        ("[0.05, 0.25]", "0,25", 7, "decimal with a point"),
        ("[0.05, 0.25]", "[0,05, 0,25]", 7, "decimal with a point"),
        (
            "[0.05, 0.25]",
            "[0.5, 1.25]",
            10,
            "p must be between 0 and 1, but is 1.25 where N = 10, phi = 1.25",
        ),
        ("[0.05, 0.25]", "25%", 10, 'the text "25%"'),
        ("100000", "100,000", 3, "comma"),
        ("100000", "true", 3, "whole number"),
        ("100000", "0", 3, "at least 1"),
        ("100000", "{mcse: {coverag: 0.01}}", 3, 'Did you mean "coverage"'),
        ("seed: 1", "level: 95", 2, "write 0.95"),
        ("seed: 1", "level: 95%", 2, "write 0.95"),
        ("seed: 1", "sede: 1", 2, 'Did you mean "seed"'),
        ("title: Fish", "title: Fish: a study", 1, "quotes"),
        (
            "data:\n  x: normal(0, 1)\n  y: binomial(trials=N, p=phi)",
            "data: {y: binomial(N, phi}",
            8,
            "never closed",
        ),
        ("normal(0, 1)", "normal(y, 1)", 9, "used before it is defined"),
        ("normal(0, 1)", "rnorm(20)", 9, "Write: normal(mean=0, sd=1)"),
        ("normal(0, 1)", "normal(centre=0)", 9, 'unknown argument "centre"'),
        ("normal(0, 1)", "gamma(1, 2)", 9, "name them"),
        ("normal(0, 1)", "sqrt(normal(0, 1))", 9, "NaN"),
        ("normal(0, 1)", "sqrt(normal(0, 1)) > 1", 9, "NaN"),
        ("normal(0, 1)", "2 N", 9, "product with"),
        ("normal(0, 1)", "[1, 2, 3]", 9, "has 3 values, but n is 10"),
        ("normal(0, 1)", "9^9^9", 9, "too large"),
        ("normal(0, 1)", "__import__('os').getcwd()", 9, "cannot read"),
        ("p=phi", "p=ph", 10, 'Did you mean "phi"'),
        ("survival: phi", "survival: y", 12, "one number for each replicate"),
        ("N: 10", "N: 10\n  method: 1", 7, "column of the results"),
        ("family: binomial", "family: binomal", 15, 'unknown family "binomal". Did you mean "binomial"'),
        ("formula", "fromula", 16, 'Did you mean "formula"'),
        ("y ~ 1", "y ~ x + x^2", 16, "I(x^2)"),
        ("y ~ 1", "y ~ X", 16, 'Did you mean "x"'),
        ("y ~ 1", "y = x", 16, "one ~"),
        ("y ~ 1", "y ~ x | N", 16, "For a random intercept"),
        ("normal(0, 1)", "! N > 0", 9, 'write "not"'),
        ("normal(0, 1)", "!(N > 0)", 9, 'write "not"'),
        ("[10, 30]", "[10 30]", 5, "comma between"),
        ("seed: 1", 'scenarios: [{k: lo}, {k: hi}]\nexclude: k == "high"', 3, "Choose from: lo, hi"),
        ("se: hc3", "tests: {one: y ~ 0 + offset(x)}", 18, "give its estimand an h0"),
        ("se: hc3", "sd: 2", 18, "hold: {sd: 2}"),
        ("se: hc3", "sd: ~ x", 18, "this family takes no sd"),
        ("  survival: phi\n", "  - survival\n", 11, '"name: value" lines'),
        ("seed: 1", "scenarios: 3", 2, "must be a list"),
        ("    trials: N\n", "", 14, "needs trials"),
        ("survival: fit.p", "survivl: fit.p", 20, 'Did you mean "survival"'),
        ("fit.p", "coef.Intercep", 20, 'Did you mean "Intercept"'),
        ("fit.p", "phi", 20, "names nothing fitted"),
    ],
)
def test_a_near_miss_gets_its_line_and_cause_and_writes_nothing(tmp_path, monkeypatch, old, new, line, words):
    monkeypatch.chdir(tmp_path)
    Path("s.yaml").write_text(CLEAN.replace(old, new), encoding="utf-8")
    result = CliRunner().invoke(main, ["run", "s.yaml"])
    assert result.exit_code == 2
    assert any(each.startswith(f"s.yaml:{line}:") and words in each for each in result.stderr.splitlines()), (
        result.stderr
    )
    assert [path.name for path in tmp_path.iterdir()] == ["s.yaml"]


def test_all_errors_come_at_once(tmp_path):
    text = CLEAN
    for old, new in [
        ("seed: 1", "level: 95"),
        ("N: 10", "N: 10\n  N: 3"),
        ("p=phi", "p=ph"),
        ("hc3", "hc9\n    link: 3"),
        ("fit.p", "fit.q"),
    ]:
        text = text.replace(old, new)
    with pytest.raises(InputError) as error:
        plan_of(tmp_path, text)
    assert [int(line.split("s.yaml:")[1].split(":")[0]) for line in str(error.value).splitlines()] == [
        2,
        7,
        11,
        19,
        20,
        22,
    ]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_named(tmp_path, encoding):
    with pytest.raises(InputError, match=r"s\.yaml:1: .*Save the file as UTF-8"):
        plan_of(tmp_path, CLEAN.replace("Fish", "Pêche" if encoding == "cp1252" else "Fish"), encoding)


LAUGHS = "constants:\n  a0: &a0 [1, 1]\n" + "".join(
    f"  a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}*a{i}]\n" for i in range(12)
)
MERGES = "constants:\n  a0: &a0 {a: 1}\n" + "".join(
    f"  a{i + 1}: &a{i + 1} {{<<: [{f'*a{i}, ' * 9}*a{i}]}}\n" for i in range(12)
)
TOO_LARGE = [
    CLEAN + "#" * 2_000_000,
    CLEAN + LAUGHS,
    CLEAN + MERGES,
    CLEAN + "constants: &a {b: *a}",
    CLEAN + "constants: {b: " + "[\n" * 50_000,
    CLEAN.replace("normal(0, 1)", "(" * 3000 + "1" + ")" * 3000),
    CLEAN.replace("normal(0, 1)", "exp(" * 100 + "1" + ")" * 100),
    CLEAN.replace("normal(0, 1)", "1+" * 50_000 + "1"),
    CLEAN.replace("normal(0, 1)", "9" * 400),
    CLEAN.replace("normal(0, 1)", "rep(rep(1, 1e7), 1e7)"),
    CLEAN.replace("normal(0, 1)", "seq(0, 1, 1e-15)"),
    CLEAN.replace("normal(0, 1)", "sum(seq(1e7) * normal(per=replicate))"),
    CLEAN.replace("N: 10", "N: 10\n" + "".join(f"  f{i}: seq(100)\n" for i in range(9))),
    CLEAN.replace("[10, 30]", "1e12"),
    CLEAN.replace("100000", "1e30"),
    CLEAN.replace("y ~ 1", "y ~ " + "*".join(f"I(x+{i})" for i in range(40))),
    CLEAN.replace("y ~ 1", "y ~ (" + "+".join(f"I(x+{i})" for i in range(40)) + ")^30"),
    CLEAN.replace("y ~ 1", "y ~ C(x)").replace("[10, 30]", "1000"),
]
CAPPED = """
import pathlib, resource, simstudy
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
for path in sorted(pathlib.Path().glob("*.yaml")):
    try:
        simstudy.run(path, jobs=1)
    except simstudy.InputError as error:
        print(str(error).splitlines()[0], flush=True)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with setrlimit")
def test_input_past_the_limits_is_refused_within_a_cap_on_memory_and_time(tmp_path):
    for number, text in enumerate(TOO_LARGE):
        (tmp_path / f"{number:02d}.yaml").write_text(text, encoding="utf-8")
    done = subprocess.run([sys.executable, "-c", CAPPED], cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    assert [line[:7] for line in done.stdout.splitlines()] == [f"{n:02d}.yaml" for n in range(len(TOO_LARGE))]
    assert all(
        any(words in line for words in ("at most", "allowed", "may have"))
        for line in done.stdout.splitlines()
    ), done.stdout
