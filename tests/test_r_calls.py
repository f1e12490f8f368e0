"""Each row of docs/r-calls.md gives what its R call does. known/r_calls/values.R recorded R's values."""

import re
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML

import simstudy

KNOWN = Path(__file__).parent / "known" / "r_calls"
PAGE = (Path(__file__).parent.parent / "docs" / "r-calls.md").read_text(encoding="utf-8")
ROWS = [
    [cell.replace(r"\|", "|").strip() for cell in row]
    for row in re.findall(r"^\| `(.*?)` \| `(.*?)` \|([^|\n]*)", PAGE, re.MULTILINE)
]
IN_R = pd.read_csv(KNOWN / "values.csv", index_col="call")
DRAWS = {call: ours for call, ours, _ in ROWS if not ours.startswith(("family", "procedure"))}
FITS = [row for row in ROWS if row[0] not in DRAWS]
# The relative tolerance of each of R's values. Without a stated difference, it is that of R's optimisers.
SAME = {"estimate": 1e-3, "se": 1e-3, "p_value": 5e-3}
TOLERANCES = {
    "": SAME,
    "R subtracts the other way": SAME,
    "R needs `tolPwrss = 1e-13` to agree beyond two digits": SAME,
    "R's SE uses the expected information": {"estimate": 1e-3, "se": 0.05},
    "the imputations are random": {"estimate": 0.03, "se": 0.03},
}


def test_every_row_has_been_run_in_r():
    assert [call for call, *_ in ROWS] == list(IN_R.index)


@pytest.mark.parametrize("call", DRAWS)
def test_a_draw_has_the_mean_and_sd_of_rs(call, tmp_path):
    study = {
        "seed": 1,
        "replicates": 1,
        "factors": {"n": 200_000},
        "data": {"y": DRAWS[call]},
        "outcomes": ["centre", "spread"],
        "methods": {"moments": {"estimates": {"centre": "mean(y)", "spread": "sd(y)"}}},
    }
    found = simstudy.run(study, tmp_path / "out", jobs=1, report=False).estimates.set_index("estimand")
    mean, sd, _ = IN_R.loc[call]
    assert list(found.estimate[["centre", "spread"]]) == pytest.approx([mean, sd], abs=0.015 * sd)


@pytest.mark.parametrize(("call", "ours", "difference"), FITS, ids=[call for call, *_ in FITS])
def test_a_method_gives_rs_numbers(call, ours, difference):
    study = {"methods": {"ours": YAML(typ="safe").load(f"{{{ours}}}")}}
    fits = simstudy.fit_data(study, KNOWN / "data.csv").estimates.set_index("estimand")
    row = fits.loc[next((name for name in ("extra", "x", "arm") if name in fits.index), fits.index[0])]
    expected = IN_R.loc[call].dropna()
    if "other way" in difference:
        expected["estimate"] *= -1
    tolerances = {name: rel for name, rel in TOLERANCES[difference].items() if name in expected}
    assert tolerances
    for name, rel in tolerances.items():
        assert row[name] == pytest.approx(expected[name], rel=rel), name
