"""The published studies give the published numbers, as docs/published.md lists them."""

import re
from pathlib import Path

import numpy as np
import pytest
from statsmodels.duration.hazard_regression import PHReg

import simstudy
from simstudy.draw.frames import to_frame
from simstudy.draw.seeds import Block
from simstudy.execution.block import DrawnBlock
from simstudy.study.build import make_plan

ROOT = Path(__file__).parent.parent
STUDIES = ROOT / "configs" / "published"


def rows_under(heading):
    section = (
        (ROOT / "docs" / "published.md").read_text(encoding="utf-8").split(f"## {heading}")[1].split("##")[0]
    )
    return [[cell.strip() for cell in row.split("|")] for row in re.findall(r"^\|(.*)\|$", section, re.M)[2:]]


def agresti_coull():
    for n, *cells in rows_under("Agresti"):
        for method, theirs in zip(("wald", "wilson", "clopper_pearson"), cells[::2], strict=True):
            yield f"n == {n} and method == '{method}' and measure == 'coverage'", theirs


def rainey():
    yield "estimand == 'median_at_20' and measure == 'mean'", rows_under("Rainey")[0][2]


def angrist_pischke():
    for sd, method, *cells in rows_under("Angrist"):
        for reference, theirs in zip(("wald", "t"), cells[::2], strict=True):
            where = f"control_sd == {sd} and reference == '{reference}' and method == '{method.lower()}'"
            if method != "HC0":  # the page says why these differ
                yield f"{where} and measure == 'rejection'", theirs


def morris():
    for method, measure, theirs, _ in rows_under("Morris"):
        yield f"shape == 1.5 and method == '{method.lower()}' and measure == '{measure.strip('`')}'", theirs


@pytest.mark.parametrize(
    ("published", "ours", "theirs"),
    [
        (agresti_coull, 10_000, np.inf),
        (rainey, 10_000, np.inf),
        (angrist_pischke, 5_000, 25_000),
        (morris, 1_000, 1_600),
    ],
)
def test_a_study_gives_its_authors_numbers(tmp_path, published, ours, theirs):
    file = STUDIES / f"{published.__name__.replace('_', '-')}.yaml"
    summary = simstudy.run(file, tmp_path, replicates=ours, jobs=1, report=False, progress=False).summary
    values = list(published())
    assert values
    for where, value in values:
        (row,) = summary.query(where).itertuples()
        assert abs(row.value - float(value)) < 4.5 * row.mcse * np.sqrt(1 + ours / theirs) + 0.0005, where


def test_the_cox_model_agrees_with_statsmodels():
    held = DrawnBlock(make_plan(STUDIES / "morris.yaml").scenarios[1], Block(0, 100))
    numbers = held.fit("cox", range(3)).numbers
    for position in range(3):
        data = to_frame(held.batch, position)
        fit = PHReg(data.time, data[["trt"]], data.died).fit()
        got = [numbers[name][0, position] for name in ("estimate", "se", "lower", "upper", "p_value")]
        np.testing.assert_allclose(got, [*fit.params, *fit.bse, *fit.conf_int()[0], *fit.pvalues], rtol=1e-6)
