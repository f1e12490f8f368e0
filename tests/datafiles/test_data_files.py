"""Data as Excel, R and Stata save them give the clean numbers, or a message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from simstudy.datafiles import as_table, labels_of, read_table, to_columns
from simstudy.errors import InputError

CLEAN = {"x": [0.5, -1.25, None], "g": ["a", "b", "a"], "y": [1200, 3, 4]}
SAVED = {
    "plain": "x,g,y\n0.5,a,1200\n-1.25,b,3\n,a,4\n",
    "Excel on Windows": "\ufeffx,g,y\r\n0.5,a,1200\r\n-1.25,b,3\r\n#N/A,a,4\r\n,,\r\n",
    "Excel in German": "x;g;y\n0,5;a;1.200\n-1,25;b;3\n;a;4\n",
    "a separator line": "sep=;\nx;g;y\n0,5;a;1 200\n-1,25;b;3\n;a;4\n",
    "quoted thousands": 'x,g,y\n0.5,a,"1,200"\n−1.25,b,3\n,a,4\n',
    "write.csv": '"","x","g","y"\n"1",0.5,"a",1200\n"2",-1.25,"b",3\n"3",NA,"a",4\n',
    "write.csv2": '"";"x";"g";"y"\n"1";0,5;"a";1200\n"2";-1,25;"b";3\n"3";NA;"a";4\n',
    "write.table": '"x" "g" "y"\n"1" 0.5 "a" 1200\n"2" -1.25 "b" 3\n"3" NA "a" 4\n',
    "Stata": "x\tg\ty\n.5\ta\t1200\n-1.25\tb\t3\n.\ta\t4\n",
    "spaces": ' x , g, y \n0.5, "a", 1200\n\n-1.25 ,b ,3\n n/a,a,4',
    "title and footnote": "Fish, 2024,,\nTanks,3,\n\nx,g,y\n0.5,a,1200\n-1.25,b,3\n,a,4\n\nBy us\n",
    "files joined": "x,g,y\n0.5,a,1200\nx,g,y\n-1.25,b,3\n,a,4\n",
}


def values(table, **options):
    return {
        name: [None if cell != cell or cell == "" else cell for cell in value.array[0].tolist()]
        for name, value in to_columns(table, **options).items()
    }


def read(tmp_path, text, name="data.txt", **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(tmp_path / name, **options)


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_form_gives_the_clean_values(tmp_path, form):
    assert values(read(tmp_path, SAVED[form])) == CLEAN


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "dta"])
def test_binary_formats(tmp_path, suffix):
    frame, path = pd.DataFrame(CLEAN), tmp_path / f"data.{suffix}"
    {"xlsx": frame.to_excel, "parquet": frame.to_parquet, "dta": frame.to_stata}[suffix](path)
    table = read_table(path)[list(CLEAN)]
    assert values(table) == CLEAN
    assert to_columns(table)["x"].missing.tolist() == [[False, False, True]]
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="cannot be read as"):
        read_table(path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("y\n1,5\n2,25\n", {"y": [1.5, 2.25]}),
        ("x,y\n1,5\n2,25\n", {"x": [1, 2], "y": [5, 25]}),
        ("Counts\n\ny\nNA\n2\n", {"y": [None, 2]}),
        ("x,y\n1.234,1\n2.345,2\n", {"x": [1.234, 2.345], "y": [1, 2]}),
        ("x\n1.200\n950.000\n", {"x": [1.2, 950]}),
        ("x\n1.2000\n950\n", {"x": [1.2, 950]}),
        ("x\n1.125\n0\n12\n", {"x": [1.125, 0, 12]}),
        ("x\n101.325\n100\n", {"x": [101.325, 100]}),
        ("x,y\n1.234,0.5\n950,1\n", {"x": [1.234, 950], "y": [0.5, 1]}),
        ("x;y\n1,234;0,5\n2,345;2\n", {"x": [1.234, 2.345], "y": [0.5, 2]}),
        ("x;y\n0,5;1.500e3\n", {"x": [0.5], "y": [1500]}),
        ("x,y\nTRUE,Inf\nFALSE,-Inf\n", {"x": [1, 0], "y": [np.inf, -np.inf]}),
        ("x,y\nnull,1\nNone,null\n", {"x": ["null", "None"], "y": [1, None]}),
        ("g,2024\na,1\nb,2\n", {"g": ["a", "b"], "2024": [1, 2]}),
    ],
)
def test_cases_that_look_alike(tmp_path, text, expected):
    assert values(read(tmp_path, text, "data.csv")) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\nx,y\n1,2\n\n3,4O\n5,6\n", 'row 6: y is "4O", but 2 of its cells are numbers'),
        ('x,y\n1,999\n2,"1,234"\n', r'row 3: y is "1,234".*thousands or decimals'),
        ("x;y\n1;1.234\n2;999\n", r'row 2: y is "1.234".*thousands or decimals'),
        ("x,y\n3,1.200\n2,950\n", r'row 2: y is "1.200".*\(1200\).*four of them \(1.2000\)'),
        ("x\ty\n3\t950\n2\t15.234\n", r'row 3: y is "15.234".*thousands or decimals'),
        ("y\n-1.200\n80\n", "thousands or decimals"),
        ("x,y\n1,05jan2024\n2,06feb2024\n", "a date"),
        ("x,y\n1,9:30 AM\n2,1:05 PM\n", "a time"),
        ("x,y\n1,0.5-\n2,0.7-\n3,1\n", "minus sign first"),
        ("x,g\n1,low\n2,low.\n3,low\n", 'row 3: g is "low.", but other rows have "low"'),
        ("x,g\n1,arm a\n2,\uff41rm  a\n3,arm a\n", "row 3: .*Spell them alike"),
        ("x,y\n0.5,1.200\n2,950\n", "thousands or decimals"),
        ('codes,y\n"1,2",1.234\n"3,4",2.345\n', "thousands or decimals"),
        ("x;y\n1;0,5\n2;0.5\n", "one decimal mark throughout"),
        ("x,y\n1,12%\n2,15%\n", r'row 2: y is "12%".*plain numbers'),
        ("x,y\n1,2024-01-05\n2,2024-02-05\n", "a date"),
        ("x,y\n1,2\n3,0,25\n", "row 3 has 3 cells"),
        ("x,y\n3,5,1\n1,5,2\n", "row 2 has 3 cells"),
        ("x,y,z\n1,2,3\n4,5\n6,7,8\n", "row 3 has fewer cells"),
        ("g,y\na,1\nb,2\nTotal,3\n", 'row 4 is marked "Total"'),
        ('x,y\n1,2\n"3,4\n5,6\n', "row 3: the quotes"),
        ("x,x\n1,2\n", 'two columns are named "x"'),
        ("1,2\n3,4\n", "row 1 holds numbers"),
        ("x,y\n", "no rows"),
        ("", "empty"),
        ("größe\n1\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_what_is_doubtful_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=f"data.csv: .*{message}"):
        to_columns(read(tmp_path, text, "data.csv"))


def test_a_stray_cell_matters_only_where_it_is_used_as_a_number(tmp_path):
    table = read(tmp_path, "x,y\n1,1\n2,2\n3,3+\n")
    assert values(table[["x"]]) == {"x": [1, 2, 3]}
    assert values(table, categories=["y"])["y"] == ["1", "2", "3+"]


def test_a_named_encoding(tmp_path):
    assert values(read(tmp_path, "größe\n1\n".encode("cp1252"), encoding="cp1252")) == {"größe": [1]}


def test_long_identifiers_stay_distinct(tmp_path):
    ids = [10**17, 10**17 + 1]
    for table in (read(tmp_path, f"id\n{ids[0]}\n{ids[1]}\n"), as_table({"id": ids})):
        assert values(table, categories=["id"]) == {"id": [str(each) for each in ids]}


def test_sheets(tmp_path):
    book, path = Workbook(), tmp_path / "data.xlsx"
    book.active.append(["What the columns mean"])
    first = book.create_sheet("first")
    for row in (["A title"], [], ["x", "y"], [1.234, "0,5"], [2.345, "1,5"]):
        first.append(row)
    book.save(path)
    assert values(read_table(path)) == {"x": [1.234, 2.345], "y": ["0,5", "1,5"]}
    assert list(read_table(path).index) == [4, 5]
    book.copy_worksheet(first)["A4"] = 7
    book.save(path)
    with pytest.raises(InputError, match="several sheets"):
        read_table(path)
    assert read_table(path, sheet="first Copy")["x"].iloc[0] == 7


def test_stata_codes_labels_and_single_precision(tmp_path):
    frame = pd.DataFrame({"y": np.int8([0, 1]), "x": np.float32([0.1, 0.3])})
    frame.to_stata(path := tmp_path / "data.dta", write_index=False, value_labels={"y": {0: "no", 1: "yes"}})
    assert values(read_table(path)) == {"y": [0, 1], "x": [0.1, 0.3]}
    assert list(labels_of(read_table(path), "y")) == ["no", "yes"]


def test_a_frame_keeps_its_categories_and_its_missing_values():
    frame = pd.DataFrame(
        {
            "g": pd.Categorical([1, 2]),
            "n": pd.array([1, None], "Int64"),
            "b": pd.array([None, True], "boolean"),
        }
    )
    assert values(as_table(frame)) == {"g": [1, 2], "n": [1, None], "b": [None, 1]}


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*'xy01.,;\t "-#٣e\n\n', "NA", "inf", "TRUE", "234"]), max_size=25))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, parts):
    try:
        table = read(tmp_path_factory.getbasetemp(), "".join(parts))
        assert all(value.array.shape == (1, len(table)) for value in to_columns(table).values())
    except InputError as error:
        assert "data.txt" in str(error)
