"""Parquet, Stata, Excel and DataFrames keep their types, and what is ambiguous is refused."""

import datetime
import zipfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook

import simstudy
from simstudy.datafiles import as_table, to_columns
from simstudy.errors import InputError
from simstudy.study.covariates import read_covariates
from simstudy.study.schema import Covariates

TYPED = ["parquet", "dta", "xlsx", "frame"]
SITES = {
    "site": np.repeat(["1.1", "1.10", "1.2", "1.20", "2.1", "2.10"], 3),
    "arm": ["1", "2", "3"] * 6,
    "y": [1, 2, 3, 7, 8, 9, 2, 3, 4, 6, 7, 9, 0, 1, 3, 8, 9, 9],
}


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(columns, form):
    frame, path = pd.DataFrame(columns), f"data.{form}"
    if form == "dta":
        frame.to_stata(path, write_index=False)
    elif form != "frame":
        {"parquet": frame.to_parquet, "xlsx": frame.to_excel, "csv": frame.to_csv}[form](path, index=False)
    return frame if form == "frame" else path


def sheet(rows, merged=()):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("data.xlsx")
    return "data.xlsx"


def cells(data, name, **options):
    (column,) = to_columns(as_table(data)[[name]], **options).values()
    return [None if cell != cell or cell == "" else cell for cell in column.array[0].tolist()]


def fit(data, formula, **keys):
    method = {"family": "normal", "formula": formula, "estimator": "ols", **keys}
    return simstudy.fit_data({"methods": {"m": method}}, data).estimates.set_index("estimand")


@pytest.mark.parametrize("form", TYPED)
def test_codes_stored_as_text_stay_apart(form):
    data = saved(SITES, form)
    of_means = pd.DataFrame(SITES).groupby("site")["y"].mean().sem()
    assert of_means == pytest.approx(1.345546)
    assert fit(data, "y ~ 1", se="cluster(site)")["se"].iloc[0] == pytest.approx(of_means)
    assert list(fit(data, "y ~ arm").loc[["arm[2]", "arm[3]"], "estimate"]) == pytest.approx([1, 13 / 6])


@pytest.mark.parametrize("form", TYPED)
def test_only_an_empty_text_is_missing(form):
    regions = {"region": [*np.repeat(["EU", "NA", "SA"], 3), ""], "y": [1, 2, 3, 7, 8, 9, 3, 4, 5, 99]}
    found = fit(saved(regions, form), "y ~ region").loc["region[NA]"]
    assert (found["estimate"], found["n_used"]) == pytest.approx((6, 9))
    texts = ["TRUE", "007", "7", ".", "3+"]
    assert cells(saved({"g": texts, "y": range(5)}, form), "g") == texts


@pytest.mark.parametrize("form", ["parquet", "dta", "xlsx"])
def test_covariates_keep_their_text_and_one_digest_in_every_format(tmp_path, form):
    assert list(
        read_covariates(Covariates(file=saved(SITES, form)), tmp_path).columns["site"].array[0]
    ) == list(SITES["site"])
    plain = {"x": [0.5, 1.234, None], "g": ["a ", "b", None], "n": [1, 2, 3]}
    assert (
        read_covariates(Covariates(file=saved(plain, form)), tmp_path).digest
        == "18ee7b6c3be88321b50bdd3cc8da2767"
    )


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([1.234, "n/a", 950, "3"], [1.234, None, 950, 3]),
        ([Decimal("1.200"), Decimal(950), None], [1.2, 950, None]),
        ([True, None, False], [1, None, 0]),
        (["NA", "EU", "SA", 1], ["NA", "EU", "SA", "1"]),
        ([f"{i:03}" for i in range(9)], [f"{i:03}" for i in range(9)]),
    ],
)
def test_a_column_of_objects(column, expected):
    assert cells({"x": pd.Series(column, dtype=object)}, "x") == expected


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1.1, "1.10", 2.5], 'row 2: x mixes numbers with text, and has both "1.1" and "1.10"'),
        ([f"{i}.5" for i in range(9)], "stored as text"),
        ([*map(str, range(9)), "4O"], 'row 10: x is "4O"'),
        (pd.to_timedelta([1, 2], "D"), "Give a time as a number"),
        (pd.to_datetime(["2024-01-05", "2024-01-05"]), "Give a date as a number"),
    ],
)
def test_a_doubtful_column_of_a_frame(column, message):
    with pytest.raises(InputError, match=message):
        cells({"x": column}, "x")


@pytest.mark.parametrize("form", ["xlsx", "parquet", "frame", "csv"])
@pytest.mark.parametrize(
    "times", [[datetime.time(0, 1), datetime.time(13, 2)], pd.to_timedelta([5, 30], "h")]
)
def test_times_do_not_become_categories_unasked(form, times):
    data = saved({"x": list(times) * 2, "y": [1, 2, 3, 5]}, form)
    if form == "xlsx":  # pandas would write them as text or as days
        data = sheet([["x", "y"], *zip(list(times) * 2, [1, 2, 3, 5], strict=True)])
    with pytest.raises(InputError, match="Give a time as a number"):
        fit(data, "y ~ x")
    assert fit(data, "y ~ C(x)")["n_used"].iloc[0] == 4


@pytest.mark.parametrize("form", [*TYPED, "csv"])
def test_a_stray_spelling_is_refused_but_genotypes_are_not(tmp_path, form):
    columns = {"g": ["north", "south", "NORTH", "north"], "snp": ["AA", "Aa", "aa", "AA"], "y": [1, 2, 3, 5]}
    data, message = saved(columns, form), r'row [34]: g is "NORTH", but other rows have "north"'
    for formula, keys in [("y ~ g", {}), ("y ~ C(g)", {}), ("y ~ 1", {"se": "cluster(g)"})]:
        with pytest.raises(InputError, match=message):
            fit(data, formula, **keys)
    assert cells(data, "snp") == columns["snp"]
    if form != "frame":
        with pytest.raises(InputError, match=message):
            read_covariates(Covariates(file=data), tmp_path)


def test_codes_that_a_text_file_would_merge_are_refused():
    with pytest.raises(InputError, match=r'site has both "1\.1" and "1\.10"'):
        fit(saved(SITES, "csv"), "y ~ 1", se="cluster(site)")


def test_cells_merged_downwards_fill_their_rows():
    rows = [["Weights"], [], ["g", "weight"], [None, "before", "after"], [1, 5, 6], [None, 7, 8], [2, 9, 9]]
    data = sheet(rows, ["A1:C1", "A3:A4", "B3:C3", "A5:A6", "A7:A8"])
    assert [cells(data, name) for name in ("g", "before", "after")] == [[1, 1, 2], [5, 7, 9], [6, 8, 9]]
    data = sheet(rows, ["A3:A4", "A5:A6", "B6:C6"])
    assert cells(data, "g") == [1, 1, 2]
    for name in ("before", "after"):
        with pytest.raises(InputError, match=f"row 6: {name} is part of the merged cells B6:C6"):
            cells(data, name)


def formulas_with_results(first, second):
    with zipfile.ZipFile(sheet([["x", "y"], [1, 2], [2, "=A3*2"], [3, "=A4*2"]])) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    xml = parts[name := "xl/worksheets/sheet1.xml"].decode()
    for row, (kind, value) in [(3, first), (4, second)]:
        start = xml.index(f'<c r="B{row}"')
        cell = f'<c r="B{row}" t="{kind}"><f>A{row}*2</f><v>{value}</v>'
        xml = xml[:start] + cell + xml[xml.index("</c>", start) :]
    with zipfile.ZipFile("data.xlsx", "w") as book:
        for each, content in (parts | {name: xml}).items():
            book.writestr(each, content)
    return "data.xlsx"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (("n", 0), ("n", 6), [2, 0, 6]),
        (("str", ""), ("e", "#N/A"), [2, None, None]),
        (("n", 4), ("n", ""), "row 4: y is a formula with no stored result"),
        (("n", 0), ("n", 0), "row 3: y is a formula with no stored result"),
        (("e", "#DIV/0!"), ("n", 6), "row 3: y is the error #DIV/0!"),
    ],
)
def test_formulas(first, second, expected):
    data = formulas_with_results(first, second)
    assert cells(data, "x") == [1, 2, 3]
    if isinstance(expected, list):
        assert cells(data, "y") == expected
    else:
        with pytest.raises(InputError, match=expected):
            cells(data, "y")
