"""What someone who knows R types either works, or gets the exact line to type instead."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fitting import data_sets
from scipy import stats

import simstudy
from simstudy.cli import main
from simstudy.errors import InputError, unknown
from simstudy.execution.preparation.preflight import preflight
from simstudy.keys import key
from simstudy.study.build import make_plan
from simstudy.study.reader import read_text
from simstudy.workflows.examples import starters

ATTEMPTS = (Path(__file__).parent / "first_attempts.yaml").read_text(encoding="utf-8").split("---\n")[1:]
KEEP = 'the method has "%s". Keep only the one that you mean'
DATA = {"x": "normal(0, 1)", "z": "bernoulli(0.5)", "y": "poisson(3)", "k": "binomial(5, 0.4)"}


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, words, catch_exceptions=False)


def study(method=None, **keys):
    method = {"family": "normal", "formula": "y ~ x", "estimates": {"b": "coef.x"}, **(method or {})}
    usual = {"seed": 1, "replicates": 50, "factors": {"n": 20}, "data": DATA, "estimands": {"b": 0}}
    return {**usual, "methods": {"m": method}, **keys}


def tried(source):
    plan = make_plan(source)
    preflight(plan.scenarios[:1], plan)


def refusal(source):
    with pytest.raises(InputError) as error:
        tried(source)
    return str(error.value)


def obeyed_in_braces(line, key, text):
    """For a method that is written on one line."""
    added = re.findall(r'(?:write|and|add|as in) "(.*?)"', text)
    without = re.sub(rf"(?<=[{{ ]){re.escape(key)}: ({{.*?}}|[^,}}]*),? ?", "", line, count=1)
    return without.replace("{", "{" + "".join(f"{each}, " for each in added), 1)


def obeyed(study, messages):
    """The study once every line that the messages give is typed in, with no thought."""
    lines = dict(enumerate(study.splitlines(), 1))
    for message in messages.splitlines():
        number, place, text = re.fullmatch(r".*?:(\d+): (.+?): (.*)", message).groups()
        line = lines[number := int(number)]
        indent = " " * (len(line) - len(line.lstrip()))
        if found := re.search(r'in place of "(.*)", write: (.*)', text):
            before, _, after = line.rpartition(found[1])
            line = before + found[2] + after
        elif (key := re.fullmatch(r"methods\.\w+\.(.*)", place)) and re.match(r"  \w+: {", line):
            line = obeyed_in_braces(line, key[1], text)
        elif found := re.search(r'in place of ".*?", write ("[^"]*"(?: and "[^"]*")*)', text):
            line = "\n".join(indent + each for each in re.findall('"(.*?)"', found[1]))
        elif found := re.search(r"Write: (.*?)(?:\. [A-Z].*| \(or .*)?$", text):
            line = f"{line.partition(': ')[0]}: {found[1]}"
        elif found := re.search(r'add (".*")', text):
            line += "".join(f"\n{indent}  {each}" for each in re.findall('"(.*?)"', found[1]))
        elif found := re.search(r'as in "(impute: .*)"', text):
            line = indent + found[1]
            below = number + 1
            while lines.get(below, "").startswith(f"{indent} "):
                lines[below], below = "", below + 1
        elif re.match("leave (this )?out", text):
            line = ""
        lines[number] = line
    return "\n".join(lines.values())


@pytest.mark.parametrize("text", ATTEMPTS, ids=lambda text: text.split("\n")[0].removeprefix("title: "))
def test_a_first_attempt_works_at_once_or_after_one_message(tmp_path, text):
    (path := tmp_path / "s.yaml").write_text(text)
    (tmp_path / "iv.py").write_text(
        "def tsls(data):\n    return {'beta': data.z.cov(data.y) / data.z.cov(data.x)}"
    )
    try:
        plan = make_plan(path)
    except InputError as error:
        path.write_text(obeyed(text, str(error)))
        plan = make_plan(path)
    assert plan.scenarios
    if "|" not in text and "Surv" not in text and "cox" not in text:  # those have code to compile
        preflight(plan.scenarios[:1], plan)


@pytest.mark.parametrize(
    ("method", "advice"),
    [
        ({"family": "gaussian"}, 'write "family: normal" and "estimator: ols"'),
        ({"family": "gaussian", "formula": "y ~ x + (1 | z)"}, 'write "family: normal"'),
        ({"family": "quasipoisson", "estimator": "ml"}, f'"estimator: quasi", but {KEEP % "estimator: ml"}'),
        ({"se": "hc1", "cluster": "k"}, f'"se: cluster(k)", but {KEEP % "se: hc1"}'),
        ({"family": "Gamma()"}, 'write "family: gamma" and "link: inverse"'),
        ({"family": None, "model": "glm(y ~ x, Gamma)"}, 'write "family: gamma" and "link: inverse"'),
        ({"family": None, "model": 'glm(y ~ x, Gamma("log"))'}, 'write "family: gamma" and "link: log"'),
        (
            {"family": None, "model": 'glm(y ~ x, family=binomial(link="probit"))'},
            'write "family: binomial" and "link: probit"',
        ),
        ({"family": "poisson", "model": "negbin"}, f'binomial", but {KEEP % "family: poisson"}'),
        (
            {"family": None, "procedure": "pearson", "method": "spearman", "estimates": {}},
            KEEP % "procedure: pearson",
        ),
        (
            {"family": None, "formula": None, "model": "glm(y ~ x, poisson)"},
            'write "family: poisson" and "formula: y ~ x"',
        ),
        (
            {"family": None, "formula": None, "model": "lm(y ~ x, data=d, weights=k)"},
            "That does not cover weights=k",
        ),
        ({"family": "poisson", "estimates": {"b": "IRR"}}, "write: exp(coef.x)"),
        ({"estimates": {"b": "sigma2"}}, "write: fit.sd^2"),
        (
            {"formula": "y ~ x + (1 | k)", "estimates": {"b": "fit.icc"}},
            "write: random_sd.k^2/(random_sd.k^2 + fit.sd^2)",
        ),
        ({"family": None, "procedure": "lasso"}, "anything else {function: fit.R:name}"),
        ({"instruments": "z", "estimator": "ols"}, 'write "instruments: ~ z"'),
        ({"family": "cox"}, 'write "procedure: cox"'),
        ({"family": "logistic"}, 'write "family: binomial"'),
        ({"family": "t.test"}, 'write "procedure: welch"'),
        ({"family": "poisson", "model": "glm"}, 'leave out "model: glm"'),
        (
            {"formula": "y ~ x | z"},
            '"instruments: ~ z". For a random intercept, write "formula: y ~ x + (1 | z)"',
        ),
        ({"formula": "y ~ x | 1", "family": "poisson"}, '"zero: ~ 1", with "family: zero_inflated_poisson"'),
        ({"family": "binomial", "formula": "k ~ x"}, "Add trials: 5"),
        ({"estimates": {"b": "median(y)"}}, "leave out family and formula"),
        ({"estimates": {"b": "coef[2]"}, "formula": "y ~ x + z"}, "coef.Intercept or coef.x or coef.z"),
        ({"estimates": {"b": "coef.z"}, "formula": "y ~ factor(z)"}, 'Write: coef["C(z)[1]"]'),
        *(
            ({"estimates": {"b": guess}}, "write: coef.x")
            for guess in (
                "fit.x",
                "slope",
                "x",
                "beta.x",
                "coef(x)",
                "coef$x",
                "fit$coef[2]",
                'coef(fit)["x"]',
                "coef[x]",
            )
        ),
    ],
)
def test_one_message_gives_the_keys(method, advice):
    message = refusal(study(method))
    assert message.endswith(advice)
    assert "\n" not in message


def test_a_correction_for_few_clusters_is_kept_when_they_are_named_apart():
    message = refusal(study({"se": "CR2", "cluster": "k"}))
    assert 'leave out "se: CR2"' in message
    assert 'in place of "cluster: k", write "se: cr2(k)"' in message


META = {"family": None, "procedure": "meta_analysis", "variance": "k"}
TEST = {"family": None, "formula": "y ~ z", "estimates": {}}


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"family": "quasipoisson"}, {"family": "poisson", "estimator": "quasi"}),
        ({"family": "negbin"}, {"family": "negative_binomial"}),
        ({**TEST, "procedure": "student"}, {**TEST, "procedure": "t_test"}),
        ({**TEST, "procedure": "Mann-Whitney"}, {**TEST, "procedure": "wilcoxon"}),
        ({**TEST, "procedure": "pearson", "formula": "~ z + y"}, {**TEST, "procedure": "pearson"}),
        (
            {"family": None, "procedure": "rma", "vi": "k", "method": "DL", "test": "knha"},
            {**META, "estimator": "dersimonian_laird", "interval": "hartung_knapp"},
        ),
        (
            {"formula": "y ~ x*z", "estimates": {"b": "coef.x + coef.x:z"}},
            {"formula": "y ~ x*z", "estimates": {"b": 'coef.x + coef["x:z"]'}},
        ),
    ],
)
def test_a_name_with_one_meaning_is_the_same_method(theirs, ours):
    first, second = (make_plan(study(keys)).scenarios[0].methods["m"].procedure for keys in (theirs, ours))
    assert key(first) == key(second)


@pytest.mark.parametrize(
    "method",
    [{"formula": "y ~ x + (1 + x | k)"}, {"formula": "y ~ x + (1 | k) + (1 | z)"}, {"formula": "y ~ x"}],
)
def test_no_line_is_offered_for_an_icc_that_has_no_one_meaning(method):
    assert "in place of" not in refusal(study({**method, "estimates": {"b": "icc"}}))


def test_the_sides_of_a_formula_may_have_been_given_as_keys():
    message = refusal(study({"formula": None, "outcome": "y", "predictors": ["x", "z"]}))
    assert 'write "formula: y ~ x + z"' in message
    assert len(message.splitlines()) == 2


def test_a_count_is_accepted_where_it_is_the_number_of_rows():
    def scenarios(factors, x, **more):
        return make_plan(study(factors=factors, data={**more, "x": x, "y": "normal(x, 1)"})).scenarios

    sizes = {"m": [5, 8], "n": "2*m"}
    assert [each.keys for each in scenarios(sizes, "rnorm(2*m)")] == [
        each.keys for each in scenarios(sizes, "rnorm(n)")
    ]
    assert [each.rows for each in scenarios({"m": [5, 8]}, "rnorm(2*m)")] == [10, 16]
    for factors, x, more, advice in [
        (sizes, "rnorm(10)", {}, "Write: normal"),
        ({"m": 5}, "rnorm(m)", {"id": "rep(1:m, each=3)"}, "per=id"),
        ({"m": 5}, "rep(rnorm(m), each=3)", {"e": "rnorm(3*m)"}, "per=g"),
        (sizes, "1 + c(rnorm(m), rnorm(m, 1))", {}, "let one draw depend on it"),
    ]:
        with pytest.raises(InputError, match=f"^data.x: the count is not n.*{advice}"):
            scenarios(factors, x, **more)


def test_draws_that_are_joined_get_a_line_whose_count_is_checked():
    def with_x(x, **factors):
        return study(factors={"m": 2, **factors}, data={"x": x, "y": "normal(x, 1)"})

    message = refusal(with_x("c(rnorm(m, 5, 1e-9), rbinom(n=1, size=1, prob=1), runif(m + 1, 7, 7.001))"))
    line = message.split("Write: ")[1].split(". In it")[0]
    assert make_plan(with_x(line)).scenarios[0].rows == 6
    assert data_sets(6, 1, x=line.replace("m + ", "2 + ").replace("m,", "2,"))["x"][0].round().tolist() == [
        5,
        5,
        1,
        7,
        7,
        7,
    ]
    assert "the count is not n" in refusal(with_x(line, n=7))


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("rnorm(n, mean=rep(c(10, 20), each=n/2), sd=rep(1e-9, n))", [10, 10, 20, 20]),
        ("2*rep(1:2, n/2) + rnorm(n, 0, 1e-9)", [2, 4, 2, 4]),
        ("g*rep(1:2, n/2)", [0, 0, 1, 2]),
    ],
)
def test_a_repeated_vector_is_given_a_column_of_its_own(typed, expected):
    groups = "rep(0:1, each=n/2)"
    message = refusal(study(data={"g": groups, "x": typed, "y": "normal(x, 1)"}))
    columns = dict(re.findall(r'"(\w+): (.*?)"', message.split(", write ")[1]))
    assert data_sets(4, 1, g=groups, **columns)["x"][0].round().tolist() == expected


@pytest.mark.parametrize(
    "text", ["rep(1, 2)*X + normal()", "rep(0:1, n/2)*normal(per=replicate)", "mvnormal(rep(0, 2), diag(2))"]
)
def test_a_repeated_vector_is_left_alone_where_it_has_a_meaning(text):
    tried(study(data={**DATA, "X": "mvnormal([0, 0], diag(2))", "w": text}))


@pytest.mark.parametrize(
    ("keys", "procedure"),
    [
        ({"procedure": "cor.test", "method": "spearman"}, "spearman"),
        ({"procedure": 'cor.test(~ x + y, method="spearman")'}, "spearman"),
        ({"procedure": "cor.test", "method": "s"}, "spearman"),
        ({"procedure": "cor.test"}, "pearson"),
        ({"procedure": "t.test", "equal_var": True}, "t_test"),
    ],
)
def test_an_argument_decides_which_test_is_offered(keys, procedure):
    assert re.findall(r'write "procedure: (\w+)"', refusal(study({**TEST, **keys}))) == [procedure]


@pytest.mark.parametrize(
    "keys",
    [
        {"procedure": "cor.test", "method": "kendall"},
        {"test": "cor.test", "method": "k"},
        {"procedure": 'cor.test(~ x + y, method="kendall")'},
        {"procedure": "survdiff", "rho": 1},
        {"model": "survreg", "dist": "lognormal"},
    ],
)
def test_no_other_method_is_offered_for_one_that_is_not_built_in(keys):
    message = refusal(study({**TEST, **keys}))
    assert "is not built in" in message
    assert not re.search('write "(procedure|family)', message)


def test_ivreg_is_not_advised_to_be_plain_least_squares():
    assert "instruments: ~ z" in refusal(study({"family": None, "model": "ivreg"}))


def test_an_index_of_labels_is_spelt_out_in_the_order_of_rs_levels():
    labels = 'rep(c("b", "C", "a"), each=n/3)'
    data = {"g": labels, "x": "c(10, 20, 30)[g]", "y": "normal(x, 1)"}
    line = refusal(study(factors={"n": 3}, data=data)).split("Write: ")[1]
    assert data_sets(3, 1, g=labels, x=line)["x"][0].tolist() == [20, 30, 10]


def test_a_name_of_the_users_is_not_taken_for_a_guess():
    estimates = {"b": 'coef.x - beta[1] + b_x + coef["(Intercept)"] + fit.mean(x=1)'}
    tried(study({"estimates": estimates}, constants={"beta": [0, 1], "b_x": 2}))


def test_an_expression_keeps_its_commas_and_brackets_inside_braces():
    text = """a: {b: cor(x, y), c: coef["x:z"], d: [f(1, 2), 3], e: g(1), f: "h(", i: j[0, 1] } # (k, l)"""
    expected = {
        "b": "cor(x, y)",
        "c": 'coef["x:z"]',
        "d": ["f(1, 2)", 3],
        "e": "g(1)",
        "f": "h(",
        "i": "j[0, 1]",
    }
    assert read_text(text, Path("s.yaml"))[0].document == {"a": expected}


def test_n_may_name_a_factor_but_a_ratio_stays_a_label():
    plan = make_plan(study(factors={"m": "c(20, 30)", "n": "m", "ratio": ["2:1"], "kind": "m"}))
    assert [each.factors for each in plan.scenarios] == [
        {"m": m, "n": m, "ratio": "2:1", "kind": "m"} for m in (20, 30)
    ]


def test_faults_of_shape_do_not_hide_the_others():
    methods = {
        "a": "lm(y ~ x)",
        "b": {"family": "gaussian", "formula": "y ~ x", "sd": 1, "file": "fit.R", "estimates": "coef.x"},
    }
    message = refusal(study(methods=methods, measures=["bias"]))
    for part in ('"formula: y ~ x"', "hold: {sd: 1}", "{NAME: coef.x}", '"family: normal"', "summary.csv"):
        assert part in message


def test_a_statistic_by_group_in_a_formula_has_no_value_on_test_rows():
    method = {"formula": "y ~ I(x - mean(x, per=z))", "estimates": {"b": "on_test(mean(fit.mean))"}}
    message = refusal(study(method, test_data={"n": 30}, estimands={}, outcomes=["b"]))
    assert "no value for test rows" in message
    assert "Make it a column under data" in message


def test_strata_may_be_in_the_formula():
    def method(**keys):
        methods = {"m": {"procedure": "cox", "estimates": {"b": "coef.x"}, **keys}}
        return make_plan(study(methods=methods)).scenarios[0].methods["m"].procedure

    assert method(formula="y ~ x + strata(z, k)") == method(formula="y ~ x", strata="z + k")
    assert method(formula="y ~ x + strata(z)") != method(formula="y ~ x")


def test_a_data_file_is_pointed_to_covariates_and_fit():
    message = refusal(study({"impute": "mice"}, data="pilot.csv"))
    assert "covariates: {file: pilot.csv}" in message
    assert "--data pilot.csv" in message


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("quasipoisson", "poisson"),
        ("ordinal", "normal"),
        ("rnbinom", "binomial"),
        ("median", "mean"),
        ("x2", "x"),
        ("gls", "ols"),
        ("hc4", "hc3"),
        ("loglog", "cloglog"),
        ("sd_g", "sd"),
    ],
)
def test_another_word_is_not_a_near_spelling(typed, name):
    assert "Did you mean" not in unknown("name", typed, [name])


def test_successes_and_failures_are_the_same_model_as_trials():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=12), "N": rng.integers(5, 9, 12), "k": rng.integers(0, 6, 12)})
    data["f"], data["z"] = data["N"] - data["k"], 1 * (data["k"] > 2)

    def fitted(**keys):
        table = simstudy.fit_data({"methods": {"m": {"family": "binomial", **keys}}}, data).estimates
        return table[["estimate", "se", "loglik"]].to_numpy()

    expected = fitted(formula="k ~ x", trials="N")
    np.testing.assert_allclose(fitted(formula="cbind(k, N - k) ~ x"), expected)
    np.testing.assert_allclose(fitted(formula="cbind(k, f) ~ x"), expected)
    np.testing.assert_allclose(fitted(formula="z ~ x"), fitted(formula="z ~ x", family="bernoulli"))


def test_a_study_needs_something_random():
    fixed = {"x": "normal(0, 1)", "y": "normal(x, 1)"}
    assert "move y under data" in refusal(study(data={}, fixed=fixed))
    assert "y: normal(mean=2*x, sd=1)" in refusal(study(data={"x": "seq(n)", "y": "2*x"}))
    tried(study({"interval": "bootstrap", "resamples": 19}, data={}, fixed=fixed))


def written(**keys):
    Path("s.yaml").write_text(json.dumps(study(**keys)))
    return "s.yaml"


def test_a_method_with_nothing_to_test_says_so(command):
    path = written(method={"formula": "y ~ 1", "estimates": {"b": "fit.mean"}})
    advice = "as in b: {truth: 0, h0: VALUE}"
    assert advice in command("run", path, "--no-report", "--jobs", "1").output
    assert advice in command("solve", path, "--target", "0.8", "--jobs", "1").output
    path = written(method={"estimates": {"b": "exp(coef.x)"}})
    assert "estimate it by coef.x" in command("run", path, "--no-report", "--jobs", "1").output
    assert "h0" not in command("run", written(), "--no-report", "--jobs", "1").output


def test_an_estimand_that_no_method_estimates_is_pointed_out(command):
    result = command("run", written(estimands={"b": 0, "spread": 1}), "--no-report", "--jobs", "1")
    assert result.exit_code == 0
    assert "No method estimates spread." in result.output
    assert "No method estimates" not in command("run", written(), "--no-report", "--jobs", "1").output


@pytest.mark.parametrize("estimator", ["ml", "ols"])
def test_maximum_likelihood_is_not_lm(command, estimator):
    path = written(method={"estimator": estimator}, data={"x": "normal(0, 1)", "y": "normal(0.6*x, 1)"})
    solved = command("solve", path, "--target", "0.8", "--between", "6", "80", "--jobs", "1").output
    fitted = command("fit", path, "--values", "1,3,2,5", "--values", "x=1,2,3,4").output
    assert ("estimator: ols" in solved) == ("estimator: ols" in fitted) == (estimator == "ml")


def test_fit_finds_the_response_and_tests_a_value(command):
    command("new", "judges")
    output = command("fit", "judges.yaml", "--values", "2", "--at", "0.5", "--only", "wald").output
    deviance = 2 * (stats.binom.logpmf(2, 8, 0.25) - stats.binom.logpmf(2, 8, 0.5))
    assert f"test of 0.5 has a p-value of {stats.chi2.sf(deviance, 1):.3g}" in output


@pytest.mark.parametrize("example", starters(), ids=lambda example: example.name)
def test_a_starting_point_runs_and_its_sound_methods_cover(command, example):
    command("new", example.name)
    results = simstudy.run(example.path.name, replicates=200, jobs=1, report=False, progress=False)
    summary = results.summary
    sound = summary[~summary["method"].isin(["unadjusted", "naive", "complete_cases"])]
    assert sound.query("measure == 'coverage'")["value"].min() > 0.88
    assert summary.query("measure == 'failure_rate'")["value"].max() == 0
