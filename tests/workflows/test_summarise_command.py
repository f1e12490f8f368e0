"""`simstudy summarise`, against formulas computed with pandas, and the tables of a results folder."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import simstudy
from simstudy.cli import main
from simstudy.store.tables import COMMON, COMPARISONS, read_result
from simstudy.workflows.summarise import summarise_estimates


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def estimates(count=60):
    """Three scenarios that are not fully crossed, with two methods on the same data sets."""
    rng, parts = np.random.default_rng(5), []
    for n, shape, theta in [(20, "flat", 0.0), (20, "steep", 0.5), (80, "steep", 0.5)]:
        shared = theta + rng.normal(size=count) / n**0.5
        for model in ("cox", "weibull"):
            results = {"b": shared + rng.normal(0, 0.1, count), "s": rng.gamma(20, 0.05, count) / n**0.5}
            parts.append(
                pd.DataFrame(
                    {"i": range(count), "n": n, "shape": shape, "theta": theta, "model": model, **results}
                )
            )
    return pd.concat(parts, ignore_index=True)


NAMES = {
    "estimate": "b",
    "se": "s",
    "truth": "theta",
    "method": "model",
    "replicate": "i",
    "by": ["n", "shape"],
}
OPTIONS = "--estimate b --se s --truth theta --method model --replicate i --by n,shape"


def summarise(frame, out="out", **options):
    return summarise_estimates(frame, out, report=False, **options)


def command(line, status=0):
    result = CliRunner().invoke(
        main, ["summarise", *shlex.split(line), "--no-report"], catch_exceptions=False
    )
    assert result.exit_code == status, result.output
    return result.output


def values(table, **where):
    for name, level in where.items():
        table = table[table[name] == level]
    return table.set_index("measure")["value"]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "dta"])
def test_measures_equal_independent_formulas(suffix):
    frame = estimates().drop([3, 200]).sample(frac=1, random_state=1)
    frame.loc[[7, 70], "b"] = np.nan
    getattr(frame, f"to_{suffix.replace('dta', 'stata')}")(f"e.{suffix}")
    command(f"e.{suffix} {OPTIONS} --h0 0 --df 9 --level 0.9 --reference cox --out out")
    results = simstudy.load("out")
    assert len(results.estimates) == 360
    for (n, shape, model), rows in frame.dropna().groupby(["n", "shape", "model"]):
        error, critical = rows.b - rows.theta, stats.t.ppf(0.95, 9)
        expected = {
            "bias": error.mean(),
            "empirical_se": rows.b.std(),
            "mse": (error**2).mean(),
            "model_se": (rows.s**2).mean() ** 0.5,
            "coverage": (error.abs() <= critical * rows.s).mean(),
            "rejection": (rows.b.abs() >= critical * rows.s).mean(),
            "failure_rate": 1 - len(rows) / 60,
        }
        assert dict(values(results.summary, n=n, shape=shape, method=model)[list(expected)]) == pytest.approx(
            expected
        )
    both = frame[frame["shape"] == "flat"].pivot(index="i", columns="model", values="b").dropna()
    compared, common = (read_result(Path("out"), name, results.manifest) for name in (COMPARISONS, COMMON))
    difference = compared[(compared["shape"] == "flat") & (compared.measure == "bias_difference")].iloc[0]
    gaps = both.weibull - both.cox
    assert (difference.value, difference.mcse, difference.used) == pytest.approx(
        (gaps.mean(), gaps.sem(), 57)
    )
    assert values(common, shape="flat", method="weibull")["bias"] == pytest.approx(both.weibull.mean())
    assert len(set(common.scenario)) == 2


def test_a_variance_and_several_method_columns():
    frame = estimates()
    frame = frame[frame.n == 20].assign(v=frame.s**2, se=99)
    frame.to_csv("e.csv", index=False)
    command("e.csv --estimate b --variance v --method model,shape --truth 0 --h0 0 --by none --replicate i")
    table = simstudy.load("results/e").summary
    assert list(table.method.unique()) == ["cox:flat", "weibull:flat", "cox:steep", "weibull:steep"]
    for (model, shape), rows in frame.groupby(["model", "shape"]):
        found = values(table, method=f"{model}:{shape}")[["model_se", "rejection"]]
        assert list(found) == pytest.approx([rows.v.mean() ** 0.5, (rows.b.abs() > 1.959964 * rows.s).mean()])
    wide = {"a": [1, 2], "b": [3, 5], "va": [4, 4], "vb": [9, 9]}
    table = summarise(wide, estimate=["a", "b"], variance=["va", "vb"]).summary
    assert [values(table, method=name)["model_se"] for name in "ab"] == [2, 3]


A = np.array([2.04, -2.56, 0.42, -0.57, -0.45, -0.22, -2.02, -0.23, -0.87, 3.32, 0.23, -0.35])
B = np.array([2.03, -2.59, 0.37, -0.59, -0.43, -0.23, -1.97, -0.24, -0.87, 3.4, 0.26, -0.38])
SHUFFLED = [*range(12), 12, 22, 18, 14, 13, 17, 16, 20, 15, 23, 21, 19]


def two_methods(numbering):
    frame = pd.DataFrame({"method": np.repeat(["A", "B"], 12), "estimate": [*A, *B]})
    return frame.assign(**{name: list(column) * 2 for name, column in numbering.items()})


def mcse_of_difference(frame, **options):
    results = summarise(frame, truth=0, by="none", **options)
    return (
        read_result(Path("out"), COMPARISONS, results.manifest).set_index("measure").mcse["bias_difference"]
    )


@pytest.mark.parametrize(
    "numbering",
    [
        {"i": range(1, 13)},
        {"file": [f"sim{i}.csv" for i in range(12)]},
        {"seed": np.sqrt(np.arange(12))},
        {"batch": np.repeat([1, 2, 3], 4), "i": [1, 2, 3, 4] * 3},
    ],
)
def test_rows_are_not_paired_in_order_against_a_column_that_could_number_them(numbering):
    frame, names = two_methods(numbering), ",".join(numbering)
    for rows in (frame.iloc[SHUFFLED], frame.drop(14), frame.iloc[[*SHUFFLED, 3]]):
        with pytest.raises(simstudy.InputError, match=f"Give --replicate {names}, or --replicate none"):
            mcse_of_difference(rows)
    assert stats.sem(B - A) == pytest.approx(0.010719, abs=1e-6)
    assert mcse_of_difference(frame.iloc[SHUFFLED], replicate=names) == pytest.approx(stats.sem(B - A))
    assert mcse_of_difference(frame) == pytest.approx(stats.sem(B - A))
    assert mcse_of_difference(frame.iloc[SHUFFLED], replicate="none") == pytest.approx(0.590, abs=1e-3)


def test_columns_that_number_nothing_raise_no_question():
    rng = np.random.default_rng(1)
    frame = two_methods({}).assign(
        row=range(24), seconds=rng.random(24).round(2), steps=rng.integers(3, 7, 24)
    )
    assert mcse_of_difference(frame) == pytest.approx(stats.sem(B - A))


@pytest.mark.parametrize("converged", [{0: "No", 1: "Yes"}, {0: "failed", 1: "fine"}, {2: "no", 1: "yes"}])
def test_stata_s_labels_name_things_and_its_codes_count(converged):
    no, yes = converged
    frame = pd.DataFrame(
        {"estimate": [0.1, 0.3, 50, 0.2] * 4, "converged": [yes, yes, no, yes] * 4, "true": 0}
    )
    labels = {"converged": converged, "method": {1: "same", 2: "same", 3: "other"}, "true": {0: "null"}}
    frame.assign(method=np.repeat([1, 2, 3, 4], 4)).to_stata("e.dta", write_index=False, value_labels=labels)
    table = summarise("e.dta").summary
    assert list(table.method.unique()) == ["same (1)", "same (2)", "other", "4"]
    assert list(values(table, method="other")[["bias", "failure_rate"]]) == pytest.approx([0.2, 0.25])
    frame.to_stata("e.dta", write_index=False, value_labels={"estimate": {50: "failed"}})
    with pytest.raises(simstudy.InputError, match="row 3: estimate must be a result or missing"):
        summarise("e.dta")


def test_text_names_methods_as_it_stands_and_gives_digits_where_numbers_are_needed():
    columns = {"method": ["1.1", "1.10", "NA"] * 2, "estimate": ["1", "2", "3", "2", "NA", "4.5"]}
    table = summarise(columns, truth=0).summary
    assert [values(table, method=name)["bias"] for name in ("1.1", "1.10", "NA")] == [1.5, 2, 3.75]


def test_intervals_alone_and_p_values_alone():
    limits = {"lower": [0, 2, -np.inf, -3], "upper": [1, 3, 5, 0.25]}
    found = values(summarise(limits, truth=0.5).summary).dropna()
    assert dict(found[:4]) == pytest.approx(
        {"coverage": 0.5, "miss_low": 0.25, "miss_high": 0.25, "width": 1.75}
    )
    found = values(summarise({"p.value": [0.01, 0.05, 0.2, 0.9, None]}).summary).dropna()
    assert dict(found) == {"rejection": 0.5, "boundary_rate": 0, "infinite_rate": 0, "failure_rate": 0.2}


def test_several_columns_are_several_methods():
    results = summarise({"mean": [1, 2, 6], "median": [1, 1, 4]}, estimate="mean,median", truth=1)
    assert [values(results.summary, method=name)["bias"] for name in ("mean", "median")] == [2, 1]


def test_estimands_with_their_own_truths_and_fits_that_did_not_converge():
    Path("e.csv").write_text(
        "term,estimate,converged\na,1,TRUE\nb,5,TRUE\na,3,TRUE\nb,Inf,TRUE\na,99,FALSE\nb,7,TRUE\n"
    )
    command("e.csv --truth a=1 --truth b=2 --by none")
    table = simstudy.load("results/e").summary
    wanted = ["bias", "failure_rate", "infinite_rate"]
    assert list(values(table, estimand="a")[wanted]) == [1, 1 / 3, 0]
    assert list(values(table, estimand="b")[wanted]) == [4, 0, 1 / 3]


def test_scenarios_are_found_where_they_are_plain_and_never_pooled():
    frame, names = estimates().rename(columns={"shape": "scenario"}), {**NAMES, "by": None}
    assert summarise(frame, **names).manifest.factors == ["n", "scenario_level"]
    assert summarise(frame[frame.n == 20].drop(columns="scenario"), **names).manifest.factors == ["theta"]
    with pytest.raises(simstudy.InputError, match="which columns tell the scenarios apart"):
        summarise(frame.drop(3), **names)
    with pytest.raises(simstudy.InputError, match=r"row 121 has the same .* as row 1"):
        summarise(frame, **{**NAMES, "by": "n"})


def test_a_simulation_s_own_estimates_give_its_summary():
    study = {
        "seed": 1,
        "replicates": 200,
        "factors": {"n": [5, 9]},
        "data": {"y": "bernoulli(p=0.2)"},
        "estimands": {"p": 0.2, "b": "logit(0.2)"},
        "methods": {
            "m": {
                "family": "bernoulli",
                "formula": "y ~ 1",
                "estimates": {"p": "fit.p", "b": "coef.Intercept"},
            }
        },
    }
    simulated = simstudy.run(study, "run", jobs=1, report=False)
    again = summarise(simulated.estimates, by="n")
    columns = ["n", "estimand", "measure", "value", "mcse", "used", "note"]
    pd.testing.assert_frame_equal(again.summary[columns], simulated.summary[columns])
    before = Path("run/summary.csv").read_bytes()
    with pytest.raises(simstudy.InputError, match="results of a simulation"):
        summarise(simulated.estimates, "run", by="n")
    assert Path("run/summary.csv").read_bytes() == before


def test_the_size_of_the_pieces_does_not_change_a_bit(monkeypatch):
    frame = estimates(400)
    frame.loc[5, "b"] = np.nan
    summarise(frame, "whole", **NAMES)
    for size in (
        "workflows.summarise.store.PIECE_ROWS",
        "store.pieces.PIECE_ROWS",
        "store.row_groups.GROUP_ROWS",
    ):
        monkeypatch.setattr(f"simstudy.{size}", 170)
    summarise(frame, "cut", **NAMES)
    assert len(list(Path("cut/replicates").iterdir())) > 6
    for name in ("summary.csv", COMPARISONS, COMMON):
        assert Path("cut", name).read_bytes() == Path("whole", name).read_bytes()


def test_summarising_again_replaces_the_results():
    summarise({"estimate": [1, 2, None]}, truth=0)
    assert Path("out", COMMON).exists()
    results = summarise({"estimate": [5, 7]}, truth=0)
    assert list(results.estimates["estimate"]) == [5, 7] and not Path("out", COMMON).exists()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("estimate\n1\n2\nfailed\n", "", 'e.csv: row 4: estimate is "failed"'),
        ("estimate,se\n1,1\n2,-1\n", "", "e.csv: row 3: se is a standard error"),
        ("lower,upper\n1,2\n2,1\n", "", "row 3: lower must be at most upper"),
        ("p\n0.5\n5\n", "--p-value p", "row 3: p must be between 0 and 1"),
        ("method,estimate\na,1\n,2\n", "", "row 3: method is empty"),
        ("method,estimate\ncox,1\nCOX,2\ncox,3\n", "", 'row 3: method is "COX", but other rows have "cox"'),
        ("g,estimate\nlow,1\nlow,2\nLow,3\n", "--by g", 'row 4: g is "Low"'),
        ("method,estimate\n1.1,1\n1.10,2\n", "", 'both "1.1" and "1.10"'),
        ("estimate,v\n1,1\n2,-1\n", "--variance v", "row 3: v is a variance"),
        ("estimate,v,s\n1,1,1\n", "--variance v --se s", "either --se or --variance"),
        ("a,b,estimate\nx:y,z,1\nx,y:z,2\n", "--method a,b", 'both be named "x:y:z"'),
        ("beta\n1\n", "", "--estimate"),
        ("beta\n1\n", "--estimate bta", 'Did you mean "beta"?'),
        ("estimate,lower\n1,0\n", "", "both --lower and --upper"),
        ("term,estimate\na,1\nb,2\n", "--truth 1", "several estimands"),
        ("rep,method,estimate\n1,a,1\n2,b,2\n3,a,1\n4,b,2\n", "", "--replicate none"),
        ("estimate\n1\n", "--level 95", "between 0 and 1"),
        ("estimate\n1\n", "--out .", "files that simstudy did not write"),
    ],
)
def test_refusals_write_nothing(text, options, message):
    Path("e.csv").write_text(text)
    assert message in command(f"e.csv {options}", status=2)
    assert [path.name for path in Path().iterdir()] == ["e.csv"]


def test_picks_in_a_study_follow_the_stored_likelihoods_and_refuse_other_rows():
    def model(family, formula):
        return {"family": family, "formula": formula, "estimates": {"a": "coef.Intercept"}}

    study = {
        "seed": 1,
        "replicates": 300,
        "fixed": {"x": [1, 2, 3, 5, 4, "NA"], "z": ["NA", 1, 0, 1, 0, 1], "w": [1, 4, 2, 2, 0, 3]},
        "data": {"y": "poisson(mean=3)", "v": "normal(0, 1)"},
        "estimands": {"a": 0},
        "methods": {
            "small": model("poisson", "y ~ 1"),
            "large": model("poisson", "y ~ w"),
            "density": model("normal", "y ~ 1"),
            "with_x": model("normal", "v ~ x"),
            "with_z": model("normal", "v ~ z"),
        },
    }
    results = simstudy.run(study, "run", jobs=1, report=False)
    loglik = results.estimates.pivot(index="replicate", columns="method", values="loglik")
    gain, large = 2 * (loglik["large"] - loglik["small"]), values(results.summary, method="large")
    assert large["aic_pick"] == pytest.approx((gain > 2).mean())
    assert large["bic_pick"] == pytest.approx((gain > np.log(6)).mean())
    notes = results.summary.query("measure == 'aic_pick'").set_index("method")["note"]
    assert "density of y, not the probability of y" in notes["density"]
    assert "different rows" in notes["with_x"]


def test_outcomes_and_measures_of_ones_own():
    frame = estimates().query("n == 80").rename(columns={"s": "auc"})
    frame[["i", "model", "b", "auc"]].to_csv("in.csv", index=False)
    options = """in.csv --method model --replicate i --out out --no-report --outcome auc --truth 0.5
        --estimate b,auc --measure 'both=mean(estimate.b > truth.b and estimate.auc > 0.11)'"""
    assert (
        CliRunner().invoke(main, ["summarise", *shlex.split(options)], catch_exceptions=False).exit_code == 0
    )
    found = simstudy.load("out").summary.query("method == 'cox'").set_index(["estimand", "measure"])["value"]
    cox = frame.query("model == 'cox'")
    assert found["auc", "median"] == pytest.approx(cox["auc"].median()) and ("auc", "bias") not in found
    assert found["", "both"] == pytest.approx(((cox["b"] > 0.5) & (cox["auc"] > 0.11)).mean())
    alone = summarise_estimates(cox[["b", "auc"]], "alone", outcomes="b,auc", report=False).summary
    assert alone.query("measure == 'sd'")["value"].tolist() == pytest.approx(cox[["b", "auc"]].std().tolist())
    with pytest.raises(simstudy.InputError, match='--outcome: unknown result "acu"'):
        summarise_estimates(cox[["b", "auc"]], "alone", estimate="auc", outcomes="acu")
