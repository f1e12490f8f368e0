"""A column that is typed or pasted as text."""

import re

from simstudy.errors import InputError


def split_pasted(text: str) -> list[str]:
    """The cells of `2, 4, 3`, `2 4 3` or `c(2, 4, 3)`."""
    text = re.sub(r"^\s*(?:c?\(|\[)|[)\]]\s*$", "", text).strip()
    if (re.search(r"\d,\d", text) and re.search(r"\d(;|,?\s)", text)) or re.search(r",0\d", text):
        raise InputError(
            f'in "{text[:60]}" a comma could be part of a number. Write 1000 and 0.25, '
            "and put commas or spaces between the values"
        )
    return re.split(r"\s*[,;]\s*|\s+", text.rstrip(",;")) if text else []
