"""Any text given to the readers yields a result or a user error, and runs no code. Valid text is accepted."""

import contextlib
import os
import re
import sys
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy import InputError
from simstudy.design.formula import parse_formula
from simstudy.draw.datasets import draw
from simstudy.draw.seeds import Block, stream
from simstudy.draw.truths import null_values, truths
from simstudy.expressions import FUNCTIONS, names, parse
from simstudy.families.registry import DISTRIBUTIONS, FAMILIES
from simstudy.methods.apply import apply_method
from simstudy.methods.likelihood.intervals import INTERVALS
from simstudy.methods.request import Request
from simstudy.study.build import make_plan
from simstudy.study.reader import read_text

EXAMPLES = settings(max_examples=int(os.environ.get("EXAMPLES", 120)))
ATOMS = [
    "x",
    "g",
    "w",
    "v",
    "m",
    "c",
    "h",
    "word",
    "n",
    "0",
    "1",
    "2",
    "-1",
    "0.5",
    "1e300",
    "NA",
    "inf",
    '"a"',
]
FITTED = [
    "coef.x",
    "coef.Intercept",
    "fit.mean",
    "fit.mean(x=1)",
    "fit.sd",
    "coef[1].x",
    "fit.p",
    "fit.p(x=w)[0]",
]
SIGNS = [
    *"+-*/^%()[],.:~=<>|&!`'\"\\#{}@;_ \n\t",
    "**",
    "==",
    "and",
    "not",
    "lambda",
    "per=",
    "I(",
    "C(",
    "if",
    "for",
]
CODE = [
    "__import__('os')",
    "().__class__",
    "open('f')",
    "exec('1')",
    "f'{x}'",
    "scipy.__name__",
    "scipy.describe(",
]
SOUP = st.one_of(
    st.text(max_size=30), st.lists(st.sampled_from([*ATOMS, *FITTED, *SIGNS, *CODE]), max_size=9).map("".join)
)


def expressions(atoms, functions):
    def grow(inner):
        arguments = st.lists(inner, min_size=1, max_size=3).map(", ".join)
        return st.one_of(
            st.builds(
                "({} {} {})".format,
                inner,
                st.sampled_from(["+", "-", "*", "/", "^", "==", "<", "and", "%", "@"]),
                inner,
            ),
            st.builds("{}({})".format, st.sampled_from(functions), arguments),
            st.builds("normal({}, per={})".format, inner, st.one_of(st.just("replicate"), inner)),
            st.builds("{}[{}]".format, inner, inner),
            st.builds("[{}]".format, arguments),
        )

    return st.recursive(st.sampled_from(atoms), grow, max_leaves=5)


DRAWN = expressions(ATOMS, [*FUNCTIONS, *DISTRIBUTIONS, "scipy.binom"])
PLAIN = expressions(ATOMS, list(FUNCTIONS))
STUDY = """\
seed: 1
factors: {n: 6, word: a}
constants: {v: [0.2, 0.8], m: [[1, 0], [0, 1]]}
fixed:
  w: rep(["a", "b"], 3)
data:
  x: normal()
  g: categorical([0.3, 0.3, 0.4])
  c: mvnormal(v, m)
  h: where(x > 0, NA, x)
  y: poisson(1)
estimands:
  a: {truth: 0, h0: 1}
methods:
  m:
    family: normal
    formula: y ~ x
    estimates: {a: coef.x}
"""


def attempt(source):
    with contextlib.suppress(InputError):
        for scenario in make_plan(source).scenarios[:1]:
            batch = draw(scenario, Block(0, 3))
            assert set(truths(scenario, batch)) == set(scenario.estimands)
            for method in scenario.methods.values():
                request = Request(0.95, null_values(scenario, batch), stream, range(3))
                assert apply_method(method, batch, request).size == 3


def study(data=None, **method):
    document = read_text(STUDY, Path("s.yaml"))[0].document
    document["data"] |= data or {}
    document["methods"]["m"] |= method
    return document


@EXAMPLES
@given(SOUP)
def test_parsing_any_text_executes_nothing(text):
    called = []
    sys.setprofile(lambda frame, event, function: called.append(function) if event == "c_call" else None)
    try:
        for reader, shape in ((parse, "{}"), (parse_formula, "{}"), (parse_formula, "y ~ {}")):
            with contextlib.suppress(InputError):
                reader(shape.format(text))
    finally:
        sys.setprofile(None)
    assert not {"eval", "exec", "open", "system"} & {function.__name__ for function in called}


@EXAMPLES
@given(st.one_of(DRAWN, SOUP))
def test_any_column(text):
    attempt(study({"z": text}, formula="y ~ x + z"))


@EXAMPLES
@given(expressions([*FITTED * 3, *ATOMS], list(FUNCTIONS)), st.sampled_from(list(INTERVALS)[:4]))
def test_any_estimate(text, interval):
    attempt(study(estimates={"a": text}, interval=interval))


@EXAMPLES
@given(
    st.sampled_from(list(FAMILIES)),
    st.sampled_from(["y", "g", "(y > 0)", "exp(x)", "cbind(y, g)", "w", "h", "c", "1"]),
    st.lists(
        st.one_of(
            st.sampled_from(["g", "w", "C(g)", "c", "h", "w:x", "0", "word"]), PLAIN.map("I({})".format)
        ),
        max_size=2,
    ),
    st.dictionaries(st.sampled_from(["offset", "trials", "lower", "event"]), PLAIN, max_size=1),
    st.sampled_from(
        [
            {},
            {"se": "hc3"},
            {"se": "cluster(h)"},
            {"test": "score"},
            {"tests": {"t": "~ 1"}},
            {"interval": "bootstrap", "resamples": 19},
        ]
    ),
)
def test_any_method(family, response, terms, known, options):
    estimates = {"a": "coef[1].x" if FAMILIES[family].estimated[0].rank else "coef.x"}
    trials = {"trials": 9} if "binomial" in family and "negative" not in family else {}
    formula = f"{response} ~ {' + '.join(['x', *terms])}"
    attempt(study(family=family, formula=formula, estimates=estimates, **trials | known, **options))


@EXAMPLES
@given(
    st.integers(0, len(STUDY)),
    st.integers(0, 12),
    st.one_of(
        SOUP,
        st.sampled_from(["&a ", "*a", "!!python/none ", "- ", "? ", "<<: ", "[]", "{}", "null", "%YAML 9"]),
    ),
)
def test_any_edit_of_a_study_file(position, length, text):
    with contextlib.suppress(InputError):
        attempt(read_text(STUDY[:position] + text + STUDY[position + length :], Path("s.yaml"))[0])


def valid_numbers():
    """Texts that are a finite number in every row, each with the same in NumPy."""
    atoms = [
        *((name, lambda columns, name=name: columns[name]) for name in ("x", "g", "y")),
        *(
            (text, lambda _, number=number: number)
            for text, number in (("2", 2), ("-.5", -0.5), ("v[1]", 0.8))
        ),
        ("(c @ v)", lambda columns: columns["c"] @ [0.2, 0.8]),
        ('(w == "b")', lambda _: np.arange(6) % 2),
        ("median(x)", lambda columns: np.median(columns["x"], axis=1, keepdims=True)),
    ]
    forms = [
        ("({} + {})", np.add),
        ("({}-{})", np.subtract),
        ("( {} * {} )", np.multiply),
        ("({} / (1 + ({})^2))", lambda a, b: a / (1 + b**2)),
        ("pmin({}, {})", np.minimum),
        ("where(condition=TRUE, yes=sin({}), no={})", lambda a, _: np.sin(a)),
        ("[{}, {}][1]", lambda _, b: b),
        ("(plogis({}) - abs({}))", lambda a, b: 1 / (1 + np.exp(-a)) - np.abs(b)),
    ]

    def combine(form, a, b):
        return form[0].format(a[0], b[0]), lambda columns: form[1](a[1](columns), b[1](columns))

    return st.recursive(
        st.sampled_from(atoms),
        lambda inner: st.builds(combine, st.sampled_from(forms), inner, inner),
        max_leaves=6,
    )


def first_batch(source):
    scenario = make_plan(source).scenarios[0]
    return scenario, draw(scenario, Block(0, 3))


@EXAMPLES
@given(valid_numbers())
def test_a_valid_column_has_its_value(case):
    columns = {name: value.array for name, value in first_batch(study({"z": case[0]}))[1].columns.items()}
    np.testing.assert_allclose(*np.broadcast_arrays(columns["z"], case[1](columns)), atol=1e-12)


@EXAMPLES
@given(
    st.recursive(
        st.sampled_from(["x", "w", "C(g)", "c", "I(x > 0)", "log(y + 1)", "`h`"]),
        lambda inner: st.builds("({}{}{})".format, inner, st.sampled_from([" + ", "*", ":", " / "]), inner),
        max_leaves=4,
    ),
    st.sampled_from(["", " - 1", " + 0", " + offset(x)"]),
)
def test_a_valid_formula_reads_all_its_variables(terms, end):
    formula = parse_formula(f"z ~ {terms}{end}")
    assert set(names(*formula.expressions)) == set(re.findall(r"\b[a-z]\b", formula.text))
    assert (() in formula.terms) == (end not in (" - 1", " + 0"))


@settings(max_examples=30)
@given(valid_numbers(), st.sampled_from(["({}) + coef.x", "fit.mean(x={})"]))
def test_a_valid_estimate_is_made(case, form):
    estimates = {"a": form.format(f"mean({case[0]})")}
    scenario, batch = first_batch(study({"z": "normal(x)"}, formula="z ~ x", estimates=estimates))
    outcome = apply_method(
        scenario.methods["m"], batch, Request(0.95, null_values(scenario, batch), stream, range(3))
    )
    assert np.isfinite(outcome.numbers["estimate"]).all()
    assert (
        np.isfinite(outcome.numbers["se"]).all()
        or "Use se: bootstrap" in outcome.texts[outcome.message[0, 0]]
    )


@settings(max_examples=30)
@given(st.integers(1, STUDY.count("\n")), st.sampled_from(["  # a: [b", "   ", "\n", "\n# ~"]))
def test_comments_and_blank_lines_change_nothing(line, text):
    lines = STUDY.splitlines()
    lines[line - 1] += text
    edited, plain = (make_plan(read_text(each, Path("s.yaml"))[0]) for each in ("\n".join(lines), STUDY))
    assert edited.scenarios[0].keys == plain.scenarios[0].keys
