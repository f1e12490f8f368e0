"""Small studies for the report's tests."""

import re
from html import unescape

import pandas as pd

import simstudy

MEAN = {"family": "normal", "formula": "y ~ 1", "estimator": "ols", "estimates": {"mu": "coef.Intercept"}}
FISH = {
    "title": "Fish",
    "aim": "Do the intervals behave alike?",
    "notes": "Look at the\ncoverage.\n\nThen try more tanks.",
    "seed": 1,
    "replicates": 4000,
    "factors": {"n": 30, "N": 10, "phi": [0.25, 0.5]},
    "data": {"y": "binomial(trials=N, p=phi)"},
    "estimands": {"survival": "phi"},
    "methods": {
        "binomial": {
            "family": "binomial",
            "formula": "y ~ 1",
            "trials": "N",
            "estimates": {"survival": "fit.p"},
        },
        "poisson": {"family": "poisson", "formula": "y ~ 1", "estimates": {"survival": "fit.mean / N"}},
    },
}
SEPARATION = {
    "seed": 2,
    "replicates": 1000,
    "factors": {"n": 10},
    "data": {"x": "bernoulli(0.3)", "y": "bernoulli(expit(2 * x))"},
    "estimands": {"slope": 2},
    "methods": {
        name: {"family": "bernoulli", "formula": "y ~ x", "estimator": name, "estimates": {"slope": "coef.x"}}
        for name in ("ml", "firth")
    },
}
POWER = {
    "aim": "How many patients do we need for 80% power?",
    "seed": 3,
    "replicates": 1000,
    "factors": {"n": [20, 60, 100, 160, 240], "delta": [0, 0.3, 0.5]},
    "fixed": {"arm": "rep([0, 1], each=n/2)"},
    "data": {"y": "normal(delta*arm, 1)"},
    "estimands": {"effect": "delta"},
    "methods": {"t": MEAN | {"formula": "y ~ arm", "estimates": {"effect": "coef.arm"}}},
}
TITLE = "<script>alert(1)</script> costs $5 or $6_a, 100% & β"
METHOD, ESTIMAND, LEVEL = "_$m_{1$ <b>%", "<script>$\\b_$%", "[a]#^~|<img src=x>"
AWKWARD = {
    "title": TITLE,
    "aim": TITLE,
    "notes": TITLE,
    "seed": 3,
    "replicates": 50,
    "factors": {"arm_name": [LEVEL, "=1+1"], "n": 10},
    "data": {"y": "normal(0, 1)"},
    "estimands": {ESTIMAND: 0},
    "methods": {name: MEAN | {"estimates": {ESTIMAND: "coef.Intercept"}} for name in (METHOD, "=other")},
}


def normal_study(**changes):
    study = {
        "seed": 4,
        "replicates": 200,
        "factors": {"n": 10},
        "data": {"y": "normal(0, 1)"},
        "estimands": {"mu": 0},
        "methods": {"t": MEAN},
    }
    return study | changes


def run(study, folder, **options):
    return simstudy.run(study, folder, **{"jobs": 1, "report": False} | options)


def summarised(columns, folder, **options):
    return simstudy.summarise_estimates(pd.DataFrame(columns), folder, **{"report": False} | options)


def said(results, pattern):
    return [match for text in results.findings if (match := re.search(pattern, text))]


def page(results):
    return (results.path / "report.html").read_text(encoding="utf-8")


def page_text(results):
    """What a reader sees, on one line."""
    html = re.sub(r"<(style|script)>.*?</\1>", "", page(results), flags=re.DOTALL)
    html = re.sub(r'<span class="evidence.*?</span>', "", html, flags=re.DOTALL)
    html = html.replace("</p>", " ")
    return " ".join(unescape(re.sub(r"<[^>]*>", "", html)).split())
