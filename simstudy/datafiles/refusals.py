"""Refusing a column that could mean two things, or that would silently become the wrong categories."""

import re
import unicodedata

import pandas as pd

from simstudy.arrays import Array
from simstudy.datafiles.cells import NUMBER, among_numbers, arrow_text, matches
from simstudy.datafiles.table import cell_error, notes, place
from simstudy.errors import InputError

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    rf"\d{{4}}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{{2,4}}|\d\d-\d\d-\d{{4}}"
    rf"|\d\d?[- ]?{_MONTH}[- ]?\d{{2,4}}|{_MONTH} \d\d?, \d{{4}}"
)
_TIME = r"(?:-?\d+ days?,? \+?)?-?\d+(?::[0-5]\d){1,2}(?:[.,]\d+)?(?: ?(?i:[ap]m)|Z|[-+][\d:]+)?"
# As categories, each of these would get a coefficient for every value.
_DRESSED = {
    rf"[-(]?[$€£¥]? ?(?:{NUMBER}) ?[$€£¥%]?\)?": "Give plain numbers, without %, brackets or a currency",
    rf"(?:{NUMBER})-": "Put the minus sign first",
    rf"(?:{_DATE})(?:[ T][\d:.+Z-]*)?": "Give a date as a number of days",
    _TIME: "Give a time as a number of seconds, minutes or hours",
}
_GENOTYPE = re.compile(r"(?:([a-z])[/|]?\1)+")  # AA, Aa and aa, where case is the meaning
_FEW_LEVELS = 5  # so few are plausible as categories in however small a table


def refuse_unreadable(table: pd.DataFrame, name: str) -> None:
    if name in notes(table).unreadable:
        row, cause = notes(table).unreadable[name]
        raise InputError(f"{place(table)}: row {row}: {name} {cause}")


def refuse_merged_codes(table: pd.DataFrame, name: str) -> None:
    """For numbers that serve as categories."""
    if pair := notes(table).respelled.get(name):
        raise InputError(
            f'{place(table)}: {name} has both "{pair[0]}" and "{pair[1]}". If they are one category, spell '
            "them alike. If not, put a letter before each code, or store the column as text in Excel, "
            "Parquet or Stata"
        )


def refuse_stray_spellings(table: pd.DataFrame, name: str) -> None:
    """Labels that differ only in case, width, spaces or a final stop. Declared levels are trusted."""
    column = table[name]
    if column.dtype.kind in "biuf" or isinstance(column.dtype, pd.CategoricalDtype):
        return
    commonest: dict[str, str] = {}
    for label in column.value_counts().index:
        folded = "".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".,;")
        usual = commonest.setdefault(folded, label)
        if usual != label and not _GENOTYPE.fullmatch(folded):
            raise cell_error(
                table,
                name,
                int(column.isin([label]).argmax()),
                f'but other rows have "{usual[:40]}". Spell them alike. If they do differ, rename one',
            )


def refuse_unread_numbers(table: pd.DataFrame, name: str, otherwise: str = "") -> None:
    """Text that seems meant as numbers. `otherwise` ends the message, and says how to get categories."""
    cells = arrow_text(table[name])
    if not matches(cells.unique(), r"(?si:.*(\d|inf|true|false).*)").any():
        return
    cells = among_numbers(cells)
    present = cells.is_valid().to_numpy(False)
    numeric = matches(cells, f"{NUMBER}|(?i:true|false)")

    def refuse(rows: Array, cause: str) -> InputError:
        return cell_error(table, name, int(rows.argmax()), cause)

    stray = present & ~numeric
    if numeric.any() and not stray.any():
        commas = matches(cells, ".*,.*")
        marked = commas if commas.any() else matches(cells, r".*\..*")
        if marked.any():
            raise refuse(marked, _which_mark(cells[int(marked.argmax())].as_py()))
        raise refuse(numeric, f"which has too many digits for a number{otherwise}")
    for pattern, advice in _DRESSED.items():
        dressed = matches(cells, pattern) & stray
        if dressed.any() and (dressed | numeric).sum() >= present.sum() / 2:
            raise refuse(dressed, f"which is not a number. {advice}{otherwise}")
    if numeric.any() and numeric.sum() >= stray.sum():
        raise refuse(
            stray,
            f"but {numeric.sum():,} of its cells are numbers. Correct it, or empty it if it is missing"
            + otherwise,
        )


def _which_mark(cell: str) -> str:
    doubt = "and the file does not show whether that mark parts thousands or decimals"
    if both := re.fullmatch(r"([-+−]?\d{1,3})[.,](\d{3})", cell):
        return (
            f"{doubt}. For thousands, save the column without the separator ({both[1]}{both[2]}). "
            f"For decimals, save it with four of them ({cell}0)"
        )
    return f"{doubt}. Save the column with one decimal mark throughout, and no thousands separator"


def refuse_measurements_as_text(table: pd.DataFrame, name: str, otherwise: str) -> None:
    """Text that is stored as such is categories, unless it looks like numbers and hardly ever repeats."""
    column = table[name]
    if column.nunique() <= max(column.count() / 2, _FEW_LEVELS):
        return
    cells = among_numbers(arrow_text(column))
    if not matches(cells.drop_null(), NUMBER).all():
        refuse_unread_numbers(table, name, otherwise)
    elif (fractions := matches(cells, ".*[.,].*")).any():  # whole numbers may well be identifiers
        cause = f"which is stored as text, like the whole column. Convert it to numbers{otherwise}"
        raise cell_error(table, name, int(fractions.argmax()), cause)
