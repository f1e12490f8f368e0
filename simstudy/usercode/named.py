"""The files that a user's code names. Compiled readers, such as Parquet's, open them unheard."""

import ast
import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

_WRITES_ARGUMENT = re.compile(r"to_(csv|parquet|pickle|excel|json|stata|feather)|save(z|txt|fig)?")
_WRITES_ITSELF = ("write_text", "write_bytes", "touch")
_WRITING_MODE = re.compile(r"[wax][bt+]*")
_DATA_FOLDERS = (".parquet", ".pq", ".zarr")
_PATTERN = re.compile(r".*\*.*\.\w+")


def texts_in(tree: ast.AST) -> Iterator[str]:
    """The string constants, with f"table{n}.h5" as table*.h5, and without those of a script's main block."""
    match tree:
        case ast.Constant(value=str(text)):
            yield text
        case ast.JoinedStr(values=parts):
            yield "".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in parts)
    if not (isinstance(tree, ast.If) and ast.unparse(tree.test) == "__name__ == '__main__'"):
        for child in ast.iter_child_nodes(tree):
            if not (isinstance(tree, ast.JoinedStr) and isinstance(child, ast.Constant)):
                yield from texts_in(child)


def named_files(texts: Iterable[str], code: Mapping[str, str]) -> list[str]:
    """The existing files that `texts` name, but for those that the `code`, by its files, only writes.

    A name may be relative to a file of the code, to the working directory, or to a folder that is named so.
    """
    names = sorted({text for text in texts if 0 < len(text) < 1000 and text.isprintable()})
    bases = [*dict.fromkeys(Path(file).absolute().parent for file in code), Path.cwd()]
    folders = [base / name for base in bases for name in names if os.path.isdir(base / name)]  # noqa: PTH112
    written = {Path(text).name for source in code.values() for text in _outputs(source)}
    found: list[Path] = []
    for base in dict.fromkeys(map(Path.resolve, (*bases, *folders))):
        for name in names:
            with suppress(OSError):  # as when the text is too long for a name
                matches = sorted(glob.glob(name, root_dir=base)) if _PATTERN.fullmatch(name) else [name]  # noqa: PTH207
                for path in (base / each for each in matches):
                    inside = (
                        sorted(path.rglob("*")) if path.suffix in _DATA_FOLDERS and path.is_dir() else [path]
                    )
                    if written.isdisjoint([path.name, Path(name).name]):
                        found += [each for each in inside if each.is_file()]
    own = set(map(os.path.realpath, code))
    return [path for path in dict.fromkeys(map(os.path.realpath, found)) if path not in own]


def _outputs(source: str) -> Iterator[str]:
    """The files that the code names only to write them, as in open(LOG, "a") or data.to_csv("odd.csv")."""
    with suppress(SyntaxError, ValueError):  # a notebook's cell need not be Python
        nodes = list(ast.walk(tree := ast.parse(source)))
        targets = [each for node in nodes if isinstance(node, ast.Call) and (each := _written_by(node))]
        uses = [node for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)]
        variables = {each.id for each in targets if isinstance(each, ast.Name)}
        variables -= {each.id for each in uses if each not in targets}
        targets += [
            node.value
            for node in nodes
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in variables
        ]
        written, all_texts = (
            Counter(text for each in targets for text in texts_in(each)),
            Counter(texts_in(tree)),
        )
        yield from (text for text in written if written[text] >= all_texts[text])


def _written_by(call: ast.Call) -> ast.expr | None:
    owner: ast.expr | None = getattr(call.func, "value", None)
    name = getattr(call.func, "attr", getattr(call.func, "id", ""))
    first = call.args[0] if call.args else None
    given = [*call.args, *(each.value for each in call.keywords)]
    modes = [each.value for each in given if isinstance(each, ast.Constant)]
    if name == "open" and any(_WRITING_MODE.fullmatch(str(mode)) for mode in modes):
        return owner or first
    return owner if name in _WRITES_ITSELF else first if _WRITES_ARGUMENT.fullmatch(name) else None
