"""Small studies, and their exact answers, for the tests of enumeration, theory and the bound."""

import pandas as pd

from simstudy.exact.write import write_exact
from simstudy.study.build import make_plan


def study(factors, data, truth, estimate, *, family, formula="y ~ 1", **options):
    """One method, `m`, and one estimand, `e`."""
    return {
        "seed": 1,
        "factors": factors,
        "data": data if isinstance(data, dict) else {"y": data},
        "estimands": {"e": truth},
        "methods": {"m": {"family": family, "formula": formula, "estimates": {"e": estimate}, **options}},
    }


def exact_table(document, folder, source):
    """The rows of exact.csv from one source, with the factors."""
    plan = make_plan(document)
    write_exact(plan, folder)
    if not (folder / "exact.csv").exists():
        return pd.DataFrame(columns=["method", "estimand", "measure", "exact"])
    table = pd.read_csv(folder / "exact.csv")
    factors = pd.DataFrame([{"scenario_id": each.id, **each.factors} for each in plan.scenarios])
    return table[table["source"] == source].merge(factors, on="scenario_id")


def exact_values(document, folder, source):
    """Each measure's value, for a study of one scenario, method and estimand."""
    table = exact_table(document, folder, source)
    assert table["measure"].is_unique
    return dict(zip(table["measure"], table["exact"], strict=True))
