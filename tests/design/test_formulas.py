"""Formulas give the columns of R's model.matrix, less those that lm drops, and lme4's random effects."""

import itertools

import numpy as np
import pytest
from fitting import fit

from simstudy import InputError
from simstudy.design.formula import parse_formula
from simstudy.design.matrix import lay_out, variables_of
from simstudy.draw.batch import Batch
from simstudy.expressions import Scope, Value, constant
from simstudy.keys import spelling

A, B, L = (
    np.array([each * 3])
    for each in zip(*itertools.product(["Treated", "control"], "uvw", [0.0, 1.0]), strict=True)
)
X, Z = np.sin(np.arange(1.0, 37))[None], np.cos(np.arange(1.0, 37) ** 2)[None]
BATCH = Batch(
    1,
    36,
    {
        "a": Value(A, True),
        "b": Value(B, True),
        "l": Value(L, True, kind=bool),
        "x": Value(X, True),
        "z": Value(Z, True),
    },
)
FROM_R = [
    ("x + (z - 1)", "x z"),
    ("x*(z - 1)", "x z x:z"),
    ("x + (0 + z)", "x z"),
    ("(1 + x)*a", "(Intercept) x aTreated x:aTreated"),
    ("(1 + x):a", "(Intercept) x:acontrol x:aTreated"),
    ("0 + x + 1", "(Intercept) x"),
    ("x - (0 + z)", "(Intercept) x"),
    ("-1 + a + b", "acontrol aTreated bv bw"),
    ("x + -x", "(Intercept) x"),
    ("a/b", "(Intercept) aTreated acontrol:bv aTreated:bv acontrol:bw aTreated:bw"),
    ("a/(x + z)", "(Intercept) aTreated acontrol:x aTreated:x acontrol:z aTreated:z"),
    ("(x + z) %in% a", "(Intercept) x:acontrol x:aTreated z:acontrol z:aTreated"),
    ("(x + z + a)^2 - x:z", "(Intercept) x z aTreated x:aTreated z:aTreated"),
    ("a:b", "(Intercept) acontrol:bu aTreated:bu acontrol:bv aTreated:bv acontrol:bw"),
    (
        "b + a:b:l",
        "(Intercept) bv bw bu:acontrol:lFALSE bv:acontrol:lFALSE bw:acontrol:lFALSE bu:aTreated:lFALSE "
        "bv:aTreated:lFALSE bw:aTreated:lFALSE bu:acontrol:lTRUE bv:acontrol:lTRUE bw:acontrol:lTRUE",
    ),
    ("0 + a:b + l", "lFALSE lTRUE acontrol:bu aTreated:bu acontrol:bv aTreated:bv acontrol:bw"),
    ("x:a + a:b", "(Intercept) x:acontrol x:aTreated acontrol:bv aTreated:bv acontrol:bw aTreated:bw"),
    ("0 + x + x:a", "x x:acontrol"),
    ("0 + l + a", "lFALSE lTRUE aTreated"),
    ("x:l", "(Intercept) x:lFALSE x:lTRUE"),
    ("l/x", "(Intercept) lTRUE lFALSE:x lTRUE:x"),
    (
        "0 + a:b + a:l + b:l",
        "acontrol:bu aTreated:bu acontrol:bv aTreated:bv acontrol:bw aTreated:bw acontrol:lTRUE "
        "aTreated:lTRUE bv:lTRUE bw:lTRUE",
    ),
    ("I(x > 0):z", "(Intercept) I(x>0)FALSE:z I(x>0)TRUE:z"),
    ("a*poly(x, 2)", "(Intercept) aTreated poly(x,2)1 poly(x,2)2 aTreated:poly(x,2)1 aTreated:poly(x,2)2"),
]
SORTED_BY_R = [
    *("_x", "-1", "(0,1]", "+1", "<5", ">5", "10", "5-9", "5+", "9"),
    *("a b", "a_b", "a-b", "a.b", "A1", "a10", "a2", "ab", "control", "Control"),
    *("ea", "Ea", "éa", "eb", "treated", "Treated", "under", "Ünter", "z"),
]


@pytest.mark.parametrize(("text", "columns"), FROM_R)
def test_the_columns_are_those_of_r(text, columns):
    formula = parse_formula(f"~ {text}")
    values = variables_of(formula, BATCH.scope)
    layout = lay_out(formula, values, BATCH)
    assert sorted(map(layout.position, columns.split())) == list(range(len(layout.columns)))
    assert np.linalg.matrix_rank(layout.matrix(values, 36)[0]) == len(layout.columns)


def test_text_is_sorted_as_in_r():
    assert constant(SORTED_BY_R[::-1]).levels().tolist() == SORTED_BY_R


def test_a_prediction_from_a_basis_uses_the_knots_of_the_data():
    data = {"x": X[0], "y": Z[0]}
    for formula in ("y ~ poly(x, 2)", "y ~ poly(x, 2, raw=TRUE)"):
        found = fit(data, "fit.mean(x=3)", family="normal", formula=formula)
        assert found.estimate == pytest.approx(np.polyval(np.polyfit(X[0], Z[0], 2), 3))
    straight = fit(
        data | {"y": 1 + 2 * X[0] + 1e-9 * Z[0]}, "fit.mean(x=3)", family="normal", formula="y ~ ns(x, 4)"
    )
    assert straight.estimate == pytest.approx(7)


def test_a_column_of_vectors_is_set_to_a_vector_of_its_size():
    formula = parse_formula("~ X")
    batch = Batch(1, 36, {"X": Value(np.stack([X, Z], axis=2), True)})
    layout = lay_out(formula, variables_of(formula, batch.scope), batch)

    def at(item):
        return layout.matrix(variables_of(formula, Scope({"X": constant(item)}, observed=batch.scope)))

    assert at([3, 9]).ravel().tolist() == [1, 3, 9]
    with pytest.raises(InputError, match="X must be 2 numbers"):
        at(1)


@pytest.mark.parametrize(
    ("text", "effects"),
    [
        ("x + (x | g)", ["1 x | g"]),
        ("x + (0 + x | g) + (1 | a:b)", ["x | g", "1 | a b"]),
        ("(1 | a/b/g) + x", ["1 | a", "1 | a b", "1 | a b g"]),
        ("x + (1 + x*z || g)", ["1 | g", "x | g", "z | g", "x:z | g"]),
    ],
)
def test_random_effects_are_expanded_as_in_lme4(text, effects):
    formula = parse_formula(f"y ~ {text}", random=True)
    found = [
        [
            *(":".join(v.label for v in term) or "1" for term in each.terms),
            "|",
            *(v.label for v in each.groups),
        ]
        for each in formula.random
    ]
    assert found == [each.split() for each in effects]
    plain = parse_formula("y ~ x")
    assert formula.terms == plain.terms
    assert spelling(formula) != spelling(plain)
    assert "g" in [each.text for each in formula.expressions]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x | z", "instruments: ~ z"),
        ("x*(1 | g)", "added on its own"),
        ("(1 | a + b)", "cross two as"),
        ("(1 | a*b)", "cross two as"),
        ("(0 | g)", "cannot read a random effect"),
        ("x - offset(z)", "cannot be taken away"),
        ("x:offset(z)", "offset cannot be part"),
        ("1:x", "one side has no variable"),
        ("-x*z", "one side has no variable"),
        ("2*x", r"inside I\(\)"),
        ("x^2", r"Write I\(x\^2\)"),
        (".", "Name the covariates"),
        ("x + y", "also on the right"),
        ("*".join("abcdefghijkl"), "too large"),
        ("(" * 60 + "x" + ")" * 60, "nested"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(InputError, match=words):
        parse_formula(f"y ~ {text}", random=True)
