"""A function in a file: the text of that file and of the modules beside it that it imports."""

import ast
import re
import tokenize
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from simstudy.errors import InputError, unknown
from simstudy.keys import key
from simstudy.usercode.libraries import is_installed, locate
from simstudy.usercode.loaded import Loaded
from simstudy.usercode.mentions import mentioned, texts_in
from simstudy.usercode.modules import Importer, ModuleSource

# With any of these, a function can be reached without being named.
_REFLECTION = frozenset(["globals", "locals", "vars", "eval", "exec", "modules", "__globals__"])
# These decorators do nothing until their function is called.
_HARMLESS = re.compile(r"(\w+\.)*(batched|cache|lru_cache(\(.*\))?)")


@dataclass(frozen=True)
class Sources:
    """`modules` go by their dotted names, relative to the folder of `main`, which holds `name`."""

    modules: Mapping[str, ModuleSource]
    main: str
    name: str
    digest: str

    @property
    def texts(self) -> dict[str, str]:
        return {source.file: source.text for source in self.modules.values()}

    @cached_property
    def key(self) -> str:
        return key(self.name, self.main, self.texts)

    def load(self) -> Loaded:
        importer = Importer(self.modules)
        module, file = importer.module(self.main), Path(self.modules[self.main].file).name
        functions = [name for name, item in vars(module).items() if callable(item) and name[0] != "_"]
        if not hasattr(module, self.name):
            raise InputError(f"{file}: {unknown('function', self.name, functions)}")
        if not callable(function := getattr(module, self.name)):
            raise InputError(f"{file}: {self.name} is not a function")
        return Loaded(function, importer.generators())


def read_sources(path: Path, name: str) -> Sources:
    """Read a file and all that it imports from its own folder. Nothing is run."""
    path = path.resolve()
    main = path.stem.replace(".", "_")
    modules, waiting, foreign = {main: _read(path)}, [main], set()
    while waiting:
        source = modules[current := waiting.pop()]
        for wanted in _imports(_parse(source), current if source.is_package else current.rpartition(".")[0]):
            if wanted not in modules and (found := _beside(path.parent, wanted)):
                modules[wanted] = found
                waiting.append(wanted)
            foreign.add(wanted)
    texts = {each: _plain_text(source) for each, source in modules.items() if each != main}
    own = _plain_text(modules[main], None if main in foreign else name)
    return Sources(modules, main, name, key(name, own, texts))


def _read(path: Path) -> ModuleSource:
    try:
        with tokenize.open(path) as file:
            return ModuleSource(str(path), file.read(), path.name == "__init__.py")
    except (SyntaxError, UnicodeDecodeError):
        raise InputError(f"{path}: this is not UTF-8 text. Save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _beside(folder: Path, module: str) -> ModuleSource | None:
    if module.partition(".")[0] == "simstudy":
        return None
    base = folder.joinpath(*module.split("."))
    for path in (base / "__init__.py", base.with_suffix(".py")):
        if path.is_file():
            return _read(path)
    # As in Python, a folder without __init__.py gives way to a library of the same name.
    if (
        base.is_dir()
        and any(base.glob("*.py"))
        and ("." in module or not any(map(is_installed, locate(module))))
    ):
        return ModuleSource(str(base), "", True)
    return None


@lru_cache(maxsize=64)
def _parse(source: ModuleSource) -> ast.Module:
    try:
        return ast.parse(source.text, source.file)
    except (SyntaxError, ValueError) as error:
        line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise InputError(f"{source.file}:{line}: {cause}") from None


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    """Every module that an import anywhere in the file might mean, with the packages above it."""
    for node in ast.walk(tree):
        match node:
            case ast.Call(func, [ast.Constant(str(name)), *_]) if ast.unparse(func).endswith("import_module"):
                node = ast.Import([ast.alias(name)])
        if isinstance(node, ast.Import | ast.ImportFrom):
            above = []
            if isinstance(node, ast.ImportFrom):
                above = Importer.absolute(node.module or "", package, node.level).split(".")
            for alias in node.names:
                parts = [part for part in (*above, *alias.name.split(".")) if part.isidentifier()]
                yield from (".".join(parts[: end + 1]) for end in range(len(parts)))


def _plain_text(source: ModuleSource, function: str | None = None) -> str:
    """The code without comments or layout and, given a `function`, without others that it cannot reach."""
    body = _parse(source).body
    reached = {function}
    kept: list[ast.stmt] = []
    while new := [each for each in body if each not in kept and _matters(each, reached)]:
        kept += new
        for node in (node for each in new for node in ast.walk(each)):
            reached.add(getattr(node, "id", None) or getattr(node, "attr", "") or "")
        reached |= mentioned(text for each in new for text in texts_in(each))
    # A formula that arrives as a factor's value can name any function of the file.
    given = re.search("formula|patsy", source.text) and any(_takes_factors(each, function) for each in kept)
    whole = function is None or reached & _REFLECTION or given
    return "\n".join(ast.unparse(each) for each in body if whole or each in kept)


def _takes_factors(statement: ast.stmt, function: str | None) -> bool:
    if not isinstance(statement, ast.FunctionDef) or statement.name != function:
        return False
    _, *others = [each.arg for each in ast.walk(statement.args) if isinstance(each, ast.arg)] or [""]
    return bool(set(others) - {"rng", "level", "h0"})


def _matters(statement: ast.stmt, reached: set[str | None]) -> bool:
    """Whether a top-level statement counts: all do but a definition that has no effect and is never named."""
    if not isinstance(statement, ast.FunctionDef) or statement.name in reached:
        return True
    return any(not _HARMLESS.fullmatch(ast.unparse(each)) for each in statement.decorator_list)
