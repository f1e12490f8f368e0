"""Users' data files, as Excel, R and Stata save them."""

from simstudy.datafiles.columns import Data, as_table, numbers_of, place, texts_of, to_columns
from simstudy.datafiles.read import read_table

__all__ = ["Data", "as_table", "numbers_of", "place", "read_table", "texts_of", "to_columns"]
