"""Users' data files, as Excel, R and Stata save them."""

from simstudy.datafiles.columns import Data, as_table, holds_numbers, numbers_of, place, to_columns
from simstudy.datafiles.read import read_table

__all__ = ["Data", "as_table", "holds_numbers", "numbers_of", "place", "read_table", "to_columns"]
