"""What the page is told, against `run`; what it may ask; and studies of every shape."""

import subprocess
import sys

import numpy as np
import pytest

import simstudy
from simstudy import InputError
from simstudy.workflows.examples import TEACHING_ORDER

SLOPE = {"estimates": {"slope": "coef.x"}}
LINE = {
    "seed": 5,
    "factors": {"n": [12, 20], "b": [0, 0.5]},
    "data": {"x": "normal(0, 1)", "y": "normal(b * x, 1)"},
    "estimands": {"slope": "b"},
    "methods": {"m": {"family": "normal", "formula": "y ~ x", **SLOPE}},
}
SHAPES = {
    "a bootstrap, whose stream is the scenario's": {
        "methods": {
            "m": {**LINE["methods"]["m"], "interval": "bootstrap", "resamples": 39, "subset": "x > -1"}
        }
    },
    "scenarios, derived values and an option": {
        "factors": {"se_kind": ["hc0", "model"], "b": "1/3"},
        "scenarios": [{"k": 4, "size": 3}, {"k": 5, "size": 4}],
        "constants": {"n": "k * size"},
        "methods": {"m": {**LINE["methods"]["m"], "se": {"factor": "se_kind"}}},
    },
    "an exclusion, and a truth that varies": {
        "exclude": "n == 12 and b == 0",
        "estimands": {"slope": "b + mean(x)"},
    },
    "a simulated truth and a solved constant": {
        "constants": {"a": {"solve": "mean(y)", "target": 2, "between": [-9, 9], "rows": 10_000}},
        "data": {"x": "normal(0, 1)", "y": "normal(a + b * x, 1)"},
        "estimands": {"slope": {"truth": {"limit": "m", "rows": 5000}}},
    },
    "separation, and missing values": {
        "factors": {"n": 8, "b": 2},
        "data": {"z": "normal(0, 1)", "x": "where(z > 1.5, NA, z)", "y": "bernoulli(expit(b * z))"},
        "methods": {
            "m": {"family": "bernoulli", "formula": "y ~ x", **SLOPE},
            "firth": {"family": "bernoulli", "formula": "y ~ x", "estimator": "firth", **SLOPE},
        },
    },
    "text groups of random sizes": {
        "factors": {"b": 0.5},
        "data": {
            "id": "rep(seq(6), times=poisson(3) + 1)",
            "g": 'where(id > 3, "late", "early")',
            "x": "normal(0, 1)",
            "y": "normal(b * x, 1)",
        },
        "methods": {
            "m": {"family": "normal", "formula": "y ~ g + x", "estimates": {"slope": 'coef["g[late]"]'}}
        },
    },
    "an ordinal response": {
        "factors": {"n": 40, "b": 1},
        "data": {"x": "normal(0, 1)", "y": "ordinal(location=b * x, thresholds=[-1, 0, 1])"},
        "methods": {"m": {"family": "ordinal", "formula": "y ~ x", **SLOPE}},
    },
    "a statistic": {"methods": {"m": {"estimates": {"slope": "sum(x * y) / sum(x^2)"}}}},
}


def agrees_with_run(ask, study, folder, count, estimand):
    """At the opening setting, which `run` meets among all the study's scenarios."""
    results = simstudy.run(study, folder, replicates=count, jobs=1, report=False)
    scenario = ask.classroom.setting({}).scenario.id
    many = ask("many", count=count, estimand=estimand)
    assert many["methods"]
    for method, shown in many["methods"].items():
        here = "scenario_id == @scenario and method == @method and estimand == @estimand"
        rows = results.estimates.query(here, local_dict=locals())
        shift = rows["truth"] if many["label"].endswith("truth") else 0
        close = {"abs": (many["span"][1] - many["span"][0]) / 2000, "nan_ok": True}
        for name, column in (("estimates", "estimate"), ("lower", "lower"), ("upper", "upper")):
            assert np.array(shown[name], float) == pytest.approx(
                (rows[column] - shift).clip(-1e300, 1e300), **close
            )
        missed = (rows["lower"] > rows["truth"]) | (rows["upper"] < rows["truth"])
        assert shown["missed"] == np.flatnonzero(missed).tolist()
        summary = results.summary.query(here, local_dict=locals()).set_index("measure")
        for measure in many["measures"]:
            if text := measure["values"][method][0].split(" ")[0].replace("−", "-"):
                digits, scale = len(text.rstrip("%").partition(".")[2]), 100 if "%" in text else 1
                expected = summary["value"][measure["name"]] * scale
                assert float(text.rstrip("%")) == pytest.approx(
                    expected, abs=0.51 * 10.0**-digits, rel=0.02 * ("e" in text)
                )


@pytest.mark.parametrize("shape", SHAPES)
def test_any_study_has_the_numbers_of_run_and_a_picture(asker, shape, tmp_path):
    study = LINE | SHAPES[shape]
    ask = asker(study)
    ask("many", count=7)  # so that the rest is joined on
    agrees_with_run(ask, study, tmp_path, 130, "slope")
    for replicate in range(1, 5):
        sample = ask("sample", replicate=replicate, searches=True)
        found = sample["likelihood"]
        assert sample["picture"]["rows"] > 0
        assert [*found["absent"], *(name for each in found["curves"] for name in each["methods"])]
        assert all(each["models"] for each in found["curves"])
    assert bool(found["curves"]) == (shape != "a statistic")


@pytest.mark.parametrize("lesson", ["judges", "efficiency", "skewed"])
def test_a_lesson_has_the_numbers_of_run(asker, lesson, configs, tmp_path):
    ask = asker(lesson)
    agrees_with_run(ask, configs / f"{lesson}.yaml", tmp_path, 150, ask.about["estimands"][0])


def test_every_lesson_opens_and_answers_its_questions_without_the_compiler(configs):
    code = f"""
import sys
from pathlib import Path
from simstudy.execution import sandbox
from simstudy.explore.classroom import Classroom
from simstudy.explore.requests import Ask
from simstudy.study.build import make_plan

with sandbox.session():
    for name in {TEACHING_ORDER}:
        classroom = Classroom(make_plan(Path({str(configs)!r}) / f"{{name}}.yaml"))
        about = classroom.about()
        for each in about["questions"] or [{{"settings": {{}}, "estimand": None, "data": None}}]:
            estimand = each["estimand"] or about["estimands"][0]
            given = dict(settings=each["settings"], methods=classroom.methods, estimand=estimand)
            sample = Ask(what="sample", data=each["data"], searches=True, **given).answer(classroom)
            assert any(curve["models"] for curve in sample["likelihood"]["curves"]), name
        if name in ("variance", "consistency"):
            largest = {{"n": about["controls"][0]["stops"][-1]}}
            classroom.many(largest, classroom.methods, estimand, [10_000])
assert not {{"numba", "matplotlib"}} & {{*sys.modules}}
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_exact_values_follow_the_setting(asker):
    fish = asker("fish")("exact")
    assert fish["values"]["coverage"] == {"binomial": "94.5%", "poisson": "97.7%"}
    assert fish["bounds"] == {"binomial": "0.025"}
    assert asker("variance")("exact", settings={"n": 10, "sigma": 3})["values"]["bias"] == {
        "ml": "−3.6",
        "ols": "0",
    }


def test_a_test_shows_its_p_values_and_an_outcome_its_mean(asker):
    methods = {"m": {"family": "normal", "formula": "y ~ x", "tests": {"flat": "y ~ 1"}, **SLOPE}}
    ask = asker(LINE | {"methods": methods, "estimands": {}, "outcomes": ["slope"]})
    test, outcome = (ask("many", count=200, estimand=name) for name in ("flat", "slope"))
    (rejection,) = test["measures"]
    share = np.mean(np.array(test["methods"]["m"]["estimates"]) <= 0.05)
    assert float(rejection["values"]["m"][0].split("%")[0]) == pytest.approx(100 * share, abs=0.51)
    assert (outcome["truth"], [each["name"] for each in outcome["measures"]]) == (None, ["mean", "sd"])
    assert ask("sample", estimand="flat")["likelihood"]["curves"] == []


def test_the_saved_study_runs_as_the_setting(asker, tmp_path):
    ask, settings = asker("efficiency"), {"n": 7, "errors": "laplace", "mu": 2.5}
    (tmp_path / "saved.yaml").write_text(ask("study", settings=settings)["text"], encoding="utf-8")
    (tmp_path / "efficiency.py").write_bytes(
        (ask.classroom.plan.source.folder / "efficiency.py").read_bytes()
    )
    results = simstudy.run(tmp_path / "saved.yaml", tmp_path / "out", replicates=20, jobs=1, report=False)
    shown = ask("many", settings=settings, count=20)["methods"]["median"]["estimates"]
    assert shown == pytest.approx(results.estimates.query("method == 'median'")["estimate"], abs=1e-3)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"settings": {"n": "2 * 5"}}, "n must be a number"),
        ({"settings": {"n": [10, 20]}}, "n must be a number"),
        ({"settings": {"n": True}}, "n must be a number"),
        ({"settings": {"n": 2.5}}, "whole number"),
        ({"settings": {"n": 1e12}}, "at most"),
        ({"settings": {"errors": "1/3"}}, 'unknown level "1/3"'),
        ({"settings": {"errors": {"factor": "n"}}}, "unknown level"),
        ({"settings": {"function": "other.py:f"}}, 'unknown setting "function"'),
        ({"methods": ["other.py:f"]}, "unknown method"),
        ({"data": {"y": "1 2 sqrt(4)"}}, "is not a number"),
        ({"data": {"y": "1 2 1e999"}}, "is not a number"),
        ({"data": {"y": "1,5 2,5"}}, "a comma could be part of a number"),
        ({"data": {}}, "give between 1 and"),
    ],
)
def test_only_numbers_and_the_studys_own_names_are_taken(asker, given, message):
    study = LINE | {"factors": {"n": 9, "b": 1, "errors": ["light", "heavy"]}, "data": {"y": "normal(b, 1)"}}
    ask = asker(study | {"methods": {"m": {"estimates": {"slope": "mean(y)"}}}})
    with pytest.raises(InputError, match=message):
        ask("sample", **given)


def test_data_that_one_model_cannot_take_leave_the_other(asker):
    sample = asker("fish")("sample", data={"y": "c(2, 14, 3)"})
    assert sample["results"]["binomial"]["status"] == "error"
    assert "at most trials" in sample["likelihood"]["absent"]["binomial"]
    assert sample["results"]["poisson"]["estimate"] == "0.63"


def test_an_estimate_that_rounds_to_zero_has_no_sign(asker):
    ask = asker(
        LINE
        | {"methods": {"m": {"family": "normal", "formula": "y ~ 1", "estimates": {"slope": "fit.mean"}}}}
    )
    assert ask("sample", data={"y": "-1, 0, 0.999"})["results"]["m"]["estimate"] == "0.00"


def test_an_excluded_setting_says_so(asker):
    with pytest.raises(InputError, match="The study excludes this setting: b == 0"):
        asker(LINE | {"exclude": "b == 0"})("many", count=1, settings={"b": 0})


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"set": {"m": 3}}, r'questions\[0\].set.m: unknown factor "m"'),
        ({"set": {"n": [3, 4]}}, "one number"),
        ({"estimand": "slop"}, 'Did you mean "slope"'),
        ({"choices": ["a", "b"], "correct": "c"}, "unknown choice"),
        ({"data": {"x": [1, 2], "y": [1]}}, "differ in length"),
        ({"data": {"why": [1, 2]}}, 'unknown column "why"'),
        ({"answers": "b"}, 'Did you mean "answer"'),
    ],
)
def test_a_faulty_question_is_refused(asker, question, message):
    with pytest.raises(InputError, match=message):
        asker(LINE | {"questions": [{"ask": "?", "answer": "!", **question}]})
