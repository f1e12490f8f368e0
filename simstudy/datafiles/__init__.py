"""Users' data files, as Excel, R and Stata save them."""

from simstudy.datafiles.columns import holds_numbers, labels_of, numbers_of, to_columns
from simstudy.datafiles.read import Data, as_table, parse_columns, read_table
from simstudy.datafiles.table import notes, place

__all__ = [
    "Data",
    "as_table",
    "holds_numbers",
    "labels_of",
    "notes",
    "numbers_of",
    "parse_columns",
    "place",
    "read_table",
    "to_columns",
]
