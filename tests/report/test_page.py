"""report.html, and the figures and tables beside it."""

import json
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from click.testing import CliRunner
from report_support import (
    AWKWARD,
    ESTIMAND,
    FISH,
    LEVEL,
    METHOD,
    SEPARATION,
    TITLE,
    normal_study,
    page,
    page_text,
    run,
    summarised,
)

from simstudy.cli import main
from simstudy.measures.rows import CHUNK
from simstudy.report import page_data
from simstudy.report.contents import Contents
from simstudy.report.diagnostics import diagnose
from simstudy.report.files import remove_report, stems
from simstudy.report.latex import latex_text
from simstudy.report.markup import Entry, Table
from simstudy.report.write import write_report
from simstudy.store.folder import Folder


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    return run(AWKWARD, tmp_path_factory.mktemp("awkward"), report=True)


def test_the_report_tells_the_study_in_order(tmp_path):
    results = run(FISH, tmp_path, report=True)
    text = page_text(results)
    parts = [
        "Do the intervals behave alike?",
        results.answer[0],
        results.findings[0],
        "Look at the coverage. Then try more tanks.",
        "Performance for survival",
        "Aims Do the intervals behave alike?",
        "y = binomial(trials=N, p=phi)",
        "True value: phi",
        "The Poisson model y ~ 1, fitted by maximum likelihood",
        "No fit gave an error or a warning",
        "simstudy replay . --scenario",
        results.methods_paragraph,
        f"numpy {np.__version__}",
    ]
    places = [text.find(part) for part in parts]
    assert -1 not in places
    assert places == sorted(places)
    figures = {path.stem.removeprefix("survival-") for path in (tmp_path / "figures").glob("*.png")}
    assert figures >= {"bias", "coverage", "distribution", "qq", "zip", "se_against_estimate", "agreement"}
    linked = set(re.findall(r'href="(figures/[^"]*)"', page(results)))
    assert linked == {f"figures/survival-{each}.png" for each in figures}
    assert all((tmp_path / each).exists() for each in re.findall(r'href="(tables/[^"]*)"', page(results)))
    assert str(tmp_path) not in page(results)


def test_names_stay_text_in_html(awkward):
    assert "<script>alert" not in page(awkward)
    assert "<img src=x" not in page(awkward) + awkward._repr_html_()
    assert "<script" not in awkward._repr_html_()
    assert all(name in page_text(awkward) for name in (TITLE, METHOD, ESTIMAND, LEVEL))


def test_names_stay_text_in_latex_and_markdown(awkward):
    table = awkward.table()
    assert r"\_\$m\_\{1\$ \textless{}b\textgreater{}\%" in table.latex()
    assert r"{[}a]\#\textasciicircum{}$\sim$\textbar{}" in table.latex()
    assert latex_text("β & a--b") == r"$\beta$ \& a-{}-b"
    assert r"\_\$m\_{1\$ \<b\>%" in table.markdown()
    rows = [line for line in table.markdown().splitlines() if line.startswith("|")]
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in rows} == {len(table.head) + 1}


def has_latex():
    if not (shutil.which("pdflatex") and shutil.which("kpsewhich")):
        return False
    return not subprocess.run(["kpsewhich", "booktabs.sty", "longtable.sty"], capture_output=True).returncode


def test_a_hat_goes_over_its_letter_and_each_form_of_a_greek_letter_is_kept():
    assert latex_text("β̂ x̄ ϕ φ ϵ σ² é") == (
        r"$\hat{\beta}$ $\bar{x}$ $\phi$ $\varphi$ $\epsilon$ $\sigma$\textsuperscript{2} é"
    )


def test_the_tables_compile(awkward, tmp_path):
    if not has_latex():
        pytest.skip("needs pdflatex, with booktabs and longtable")
    head = ("true_log_odds_ratio", "exposure_prevalence", "confounder_distribution", "Method", *["Bias"] * 7)
    row = [*map(Entry, ["1", "2", "3", "β̂", "≤40", ">440"]), *[Entry("-0.123", "0.004")] * 5]
    wide = Table("β̂ ϕ ϵ θ̃ᵢ x̄ ŷ σ² Α ά ℓ µ", head, [row] * 3, 4, 3).latex()
    row = (Entry("*a"), Entry("-1.2e-7", "0.3e-7", "fd"), Entry("-inf"), Entry("1,000"))
    long = Table(TITLE, ("Method", "Bias", "Median bias", "Fits"), [row] * 80, 1).latex()
    tables = [path.read_text(encoding="utf-8") for path in (awkward.path / "tables").glob("*.tex")]
    start = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    (tmp_path / "all.tex").write_text(
        "\n".join([start, *tables, long, wide, r"\end{document}"]), encoding="utf-8"
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "all.tex"], cwd=tmp_path, capture_output=True, stdin=subprocess.DEVNULL
    )
    assert b"Overfull \\hbox" not in done.stdout
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-1000:]


def test_a_name_is_no_formula_in_a_csv_and_comes_back_whole(awkward):
    for name in ("summary.csv", "comparisons.csv"):
        assert not re.search(r'(^|,)"?=', (awkward.path / name).read_text(encoding="utf-8"), re.MULTILINE)
    assert {"=other", "=1+1"} <= {*awkward.summary["method"], *awkward.summary["arm_name"]}


def test_file_names_are_safe_and_distinct():
    assert stems(["λ_hat", "σ²", "durée"]) == {"λ_hat": "lambda_hat", "σ²": "sigma2", "durée": "duree"}
    assert stems(["../a b", "Beta", "beta", "β"]) == {
        "../a b": "a-b",
        "Beta": "beta",
        "beta": "beta-2",
        "β": "beta-3",
    }


def test_stale_files_go_and_a_users_files_stay(tmp_path):
    def names():
        return {path.name for each in ("figures", "tables") for path in (tmp_path / each).iterdir()}

    run(normal_study(), tmp_path)
    done = CliRunner().invoke(main, ["report", str(tmp_path), "--format", "pdf", "--format", "svg"])
    assert done.exit_code == 0
    assert "Coverage" in done.output
    assert (tmp_path / "figures/mu-bias.pdf").read_bytes().startswith(b"%PDF")
    assert "mu-bias.svg" in names()
    own = {"mu-mine.png", "notes.md"}
    (tmp_path / "figures/mu-mine.png").write_text("mine")
    (tmp_path / "tables/notes.md").write_text("mine")
    method = {"family": "normal", "formula": "y ~ 1", "estimates": {"centre": "fit.mean"}}
    run(normal_study(estimands={"centre": 0}, methods={"t": method}), tmp_path, report=True)
    assert "centre-bias.png" in names()
    assert {name for name in names() if name.startswith("mu-") or name in own} == own
    run(normal_study(), tmp_path)
    assert names() == own
    assert not (tmp_path / "report.html").exists()


def test_a_damaged_list_of_files_removes_nothing_else(tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / "paper.tex").write_text("mine")
    (tmp_path / ".report-files").write_text("paper.tex\nfigures/../paper.tex\n")
    remove_report(tmp_path)
    assert (tmp_path / "paper.tex").exists()


def test_report_refuses_what_is_not_a_results_folder(tmp_path):
    done = CliRunner().invoke(main, ["report", str(tmp_path / "absent")])
    assert done.exit_code == 2
    assert "not a results folder" in done.output
    assert not (tmp_path / "absent").exists()


METHODS = """
import warnings

def fussy(data):
    first = data["y"].iloc[0]
    if first > 1.5:
        raise ValueError(f"too high: {first}")
    if first < -1.5:
        warnings.warn(f"<low> at {first}")
    estimate = data["y"].mean() + 1000 * (0 < first < 0.05)
    return {"mu": {"estimate": estimate}, "again": {"estimate": estimate}}
"""


def test_messages_are_grouped_and_their_commands_recreate_the_data(tmp_path, monkeypatch):
    (tmp_path / "methods.py").write_text(METHODS)
    (tmp_path / "study.yaml").write_text(
        "seed: 8\nreplicates: 400\nfactors: {n: 5}\ndata:\n  y: normal(0, 1)\nestimands: {mu: 0, again: 0}\n"
        "methods:\n  fussy: {function: methods.py:fussy}\n"
    )
    results = run(tmp_path / "study.yaml", tmp_path / "out", report=True)
    rows, text = results.estimates.query("estimand == 'mu'"), page_text(results)
    errors, warned = (rows["message"].str.contains(word).sum() for word in ("too high", "<low>"))
    assert text.count("too high") == text.count("<low>") == 1
    assert f"fussy: {errors} fits in 1 scenario, with status error" in text
    assert f"fussy: {warned} fits in 1 scenario, with status ok" in text
    assert f"{2 * (rows['estimate'] > 100).sum()} estimates lie more than 10" in text
    monkeypatch.chdir(results.path)
    command = re.search(r"robust SDs out. simstudy (replay \. --scenario 1 --replicate (\d+))", text)
    assert int(command[2]) == rows.loc[rows["estimate"].idxmax(), "replicate"]
    assert CliRunner().invoke(main, [*shlex.split(command[1]), "--out", "data.csv"]).exit_code == 0
    assert 0 < np.genfromtxt("data.csv", delimiter=",", names=True)["y"][0] < 0.05


def test_moments_of_finite_estimates_are_marked_beside_the_number(tmp_path):
    results = run(SEPARATION, tmp_path, report=True)
    table = results.table()
    marks = {
        row[0].text: dict(zip(table.head, (entry.marks for entry in row), strict=True)) for row in table.rows
    }
    assert (marks["ml"]["Bias"], marks["ml"]["Median bias"], marks["firth"]["Bias"]) == ("f", "", "")
    assert "<sup>f</sup> From the finite estimates" in page(results)
    assert "on the replicates where every method succeeded" in page_text(results)
    assert "A hollow point uses finite values only" in page_text(results)


NORMAL = np.random.default_rng(9).normal(size=60)
SPARSE = {
    "p-values alone": ({"p_value": np.linspace(0, 1, 60)}, {}),
    "estimates alone": ({"estimate": NORMAL}, {}),
    "limits alone": ({"lower": NORMAL - 2, "upper": NORMAL + 2}, {"truth": 0}),
    "one replicate": ({"estimate": [1.0], "se": [0.0]}, {"truth": 1}),
    "all failed": ({"estimate": NORMAL, "converged": False}, {"truth": 0}),
    "all infinite": ({"estimate": np.sign(NORMAL) * np.inf, "se": np.inf}, {"truth": 0}),
    "a truth for one method": (
        {
            "estimate": NORMAL,
            "method": ["a", "b"] * 30,
            "truth": np.where(np.arange(60) % 2, NORMAL / 2, np.nan),
        },
        {"by": []},
    ),
    "not crossed": (
        {
            "estimate": NORMAL * 1e-200,
            "method": ["a"] * 40 + ["b"] * 20,
            "arm": ["x", "y", "z"] * 10 + ["x"] * 30,
        },
        {"truth": 0, "by": "arm"},
    ),
}


@pytest.mark.parametrize("name", SPARSE)
def test_a_report_is_made_from_whatever_there_is(name, tmp_path):
    columns, options = SPARSE[name]
    results = summarised(columns, tmp_path, **options, report=True)
    text = page_text(results) + repr(results) + results._repr_html_()
    assert "The estimates were made elsewhere" in text
    assert "No estimate is on a boundary" not in text
    assert "replay" not in text
    assert not re.search(r"\b(nan|None)\b", text)


def test_a_large_grid_stays_small_and_says_what_it_leaves_out(tmp_path, monkeypatch):
    monkeypatch.setattr(page_data, "_MOST_PICTURED", 20)
    cell = np.repeat(np.arange(500), 30)
    columns = {
        "a": cell % 5,
        "b": cell // 5 % 10,
        "c": cell // 50,
        "estimate": np.resize(NORMAL, len(cell)),
        "se": 1,
    }
    results = summarised(columns, tmp_path, truth=0, by=["a", "b", "c"], report=True)
    assert len(page(results)) < 3_000_000
    assert "against each factor" in page_text(results)
    assert "Tables of more than 100 rows are not printed" in page_text(results)
    assert len(repr(results).splitlines()) < 200
    assert "This shows 60 of 500 scenarios" in repr(results)
    assert r"\begin{longtable}" in results.table().latex()


def test_one_enormous_estimate_is_the_first_outlier(tmp_path):
    results = summarised({"estimate": np.r_[NORMAL, 50, 1e24]}, tmp_path, truth=0)
    found = diagnose(Contents(results.folder))
    assert [each.replicate for each in found.outliers.farthest[:2]] == [62, 61]
    assert (found.outliers.farthest[1].estimate, found.outliers.farthest[1].truth) == (50, 0)
    assert found.outliers.far.total() == 2


def test_a_fit_fails_once_however_many_of_its_estimands_do(tmp_path):
    failed = np.r_[np.arange(30) < 5, (np.arange(30) >= 3) & (np.arange(30) < 10)]
    columns = {"estimand": np.repeat(["a", "b"], 30), "estimate": NORMAL, "converged": ~failed}
    assert "Of 30 fits, 10 failed" in summarised(columns, tmp_path).methods_paragraph


def test_a_run_with_other_settings_says_that_its_words_were_not_written_for_it(tmp_path):
    (tmp_path / "fish.yaml").write_text(json.dumps(FISH | {"title": "Ten fish", "replicates": 20}))
    results = run(tmp_path / "fish.yaml", tmp_path / "out", settings={"N": 30}, report=True)
    assert "<title>Ten fish (changed: N = 30)</title>" in page(results)
    assert "This run sets N = 30. The title, the aim and the notes" in page_text(results)
    assert "These were not written for N = 30. Look at the coverage." in page_text(results)
    assert "Changed from the study file: N = 30." in repr(results)


def test_the_page_says_which_methods_give_no_p_value_for_want_of_an_h0(tmp_path):
    results = run(FISH | {"replicates": 20}, tmp_path, report=True)
    assert re.search(
        r"No p-value from binomial.* as in survival: \{truth: phi, h0: VALUE\}", page_text(results)
    )


def test_the_methods_paragraph_says_that_a_files_groups_are_repeated(tmp_path):
    (tmp_path / "pilot.csv").write_text("g,x\n1,0\n1,1\n2,0\n2,2\n")
    study = {
        "seed": 1,
        "replicates": 5,
        "factors": {"k": 5},
        "covariates": {"file": str(tmp_path / "pilot.csv"), "repeat": {"g": "k"}},
        "data": {"y": "normal(mean=x, sd=1)"},
        "estimands": {"slope": 1},
        "methods": {"ml": {"family": "normal", "formula": "y ~ x", "estimates": {"slope": "coef.x"}}},
    }
    paragraph = run(study, tmp_path / "out").methods_paragraph
    assert "taken in turn to make k groups of g" in paragraph and paragraph.count("taken in turn") == 1


def test_the_report_reads_replicates_a_chunk_at_a_time(tmp_path, monkeypatch):
    count = 2 * CHUNK + 100
    estimates, late = np.resize(NORMAL, count), np.arange(count) >= count - 3
    estimates[CHUNK + 4] = 1000
    results = summarised({"estimate": estimates, "se": 1.0, "converged": ~late}, tmp_path, truth=0, h0=0)
    for whole in ("read", "table"):
        monkeypatch.delattr(Folder, whole, raising=False)
    write_report(results.folder)
    found = diagnose(Contents(results.folder))
    assert found.outliers.farthest[0].replicate == CHUNK + 5
    assert found.listed == {(0, 0, "failure_rate"): [count - 2, count - 1, count]}
    assert "Failed: " in repr(results)
