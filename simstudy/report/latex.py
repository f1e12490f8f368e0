"""Text and numbers for pdfLaTeX. Whatever a user wrote stays text."""

import re
import unicodedata

_TEXT = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # After the \\ that ends a row, these would be read as its options.
    "[": "{[}",
    "*": "{*}",
}
# pdfLaTeX has no Greek in text. Capitals that look Latin have no command, and omicron has none at all.
_MATHS = {
    letter: f"\\{name.capitalize() if letter.isupper() else name}"
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
_MATHS |= {
    greek: rf"\mathrm{{{latin}}}" for greek, latin in zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)
}
_SYMBOLS = "ϕphi φvarphi ϵepsilon εvarepsilon ϑvartheta ϖvarpi ϱvarrho ςvarsigma ϰkappa ℓell ∆Delta ∂partial "
_SYMBOLS += "~sim ≤leq ≥geq ≠neq ≈approx ∞infty ∑sum √surd ∈in ⋅cdot"
_MATHS |= {word[0]: f"\\{word[1:]}" for word in _SYMBOLS.split()} | {"−": "-", "′": "{}'"}
_ACCENTS = {"\u0302": "hat", "\u0304": "bar", "\u0305": "bar", "\u0303": "tilde", "\u0307": "dot"}
_ACCENTS |= {"\u0308": "ddot", "\u030c": "check", "\u0301": "acute", "\u0300": "grave", "\u20d7": "vec"}
_LETTER = re.compile(f"(.)([{''.join(_ACCENTS)}]*)")


def _letter(match: re.Match[str]) -> str:
    base, accents = match.groups()
    kind, *parts = unicodedata.decomposition(base).split() or [""]
    if kind in ("<sub>", "<super>"):
        return rf"\text{kind[1:-1]}script{{{latex_text(chr(int(parts[0], 16)))}}}"
    if parts and (apart := unicodedata.normalize("NFD", base))[0] in _MATHS:  # a Greek letter with its accent
        base, accents = apart[0], apart[1:] + accents
    if base not in _MATHS and not accents:
        return _TEXT.get(base, base)
    maths = _MATHS.get(base) or (
        base if base.isascii() and base.isalnum() else rf"\mbox{{{latex_text(base)}}}"
    )
    for accent in filter(_ACCENTS.__contains__, accents):
        maths = rf"\{_ACCENTS[accent]}{{{maths}}}"
    return f"${maths}$"


def latex_text(text: str) -> str:
    composed = unicodedata.normalize("NFC", " ".join(text.split()))
    return re.sub(r"-(?=-)", "-{}", _LETTER.sub(_letter, composed))


def latex_number(number: str) -> str:
    for plain, maths in {"inf": r"\infty", ",": "{,}", "<": "{<}", ">": "{>}", "≤": r"{\leq}"}.items():
        number = number.replace(plain, maths)
    return number and "$" + re.sub(r"(?<=\d)e(-?)\+?0*(\d+)", r"{\\times}10^{\1\2}", number) + "$"
