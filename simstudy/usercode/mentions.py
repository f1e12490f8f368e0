"""Names that code uses only inside a string, which a formula or a query then looks up among its globals."""

import ast
import re
from collections.abc import Iterable, Iterator

# What is called, as np in "np.log(x)", and what follows @, as in data.query("y > @limit").
_LOOKED_UP = re.compile(r"(?<![\w.])(\w++)(?=[\w.]*+\()|@(\w+)")
_LONGEST = 10_000


def texts_in(tree: ast.AST) -> Iterator[str]:
    """The string constants, with f"y ~ {x}" as "y ~ *", and without those of a script's main block."""
    match tree:
        case ast.Constant(value=str(text)):
            yield text
        case ast.JoinedStr(values=parts):
            yield "".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in parts)
    if not (isinstance(tree, ast.If) and ast.unparse(tree.test) == "__name__ == '__main__'"):
        for child in ast.iter_child_nodes(tree):
            if not (isinstance(tree, ast.JoinedStr) and isinstance(child, ast.Constant)):
                yield from texts_in(child)


def mentioned(texts: Iterable[str]) -> set[str]:
    """In a formula, any word may be a global: K in "y ~ bs(x, df=K)"."""
    found: set[str] = set()
    for text in (each for each in texts if len(each) < _LONGEST):
        found.update(re.findall(r"\w+", text) if "~" in text else map("".join, _LOOKED_UP.findall(text)))
    return found
