"""The studies that come with simstudy: lessons, starting points, published studies, and research patterns."""

import re
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

from simstudy.errors import InputError, unknown

TEACHING_ORDER = (
    "fish",
    "judges",
    "variance",
    "consistency",
    "efficiency",
    "invariance",
    "stopping",
    "pooling",
    "litters",
    "overdispersion",
    "dependence",
    "heteroskedasticity",
    "skewed",
    "truncated",
    "zeros",
    "shares",
)

_PACKAGE = Path(__file__).parent.parent
# A wheel has the folder inside the package, and a checkout has it alongside.
_CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


@dataclass(frozen=True)
class Example:
    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def title(self) -> str:
        return str(YAML(typ="safe").load(self.path).get("title", ""))

    @property
    def files(self) -> list[Path]:
        """The study file, then the files beside it that it names."""
        words = set(re.findall(r"[\w.-]+", self.path.read_text(encoding="utf-8")))
        beside = (path for path in sorted(self.path.parent.iterdir()) if path.suffix in (".py", ".R", ".csv"))
        return [self.path, *(path for path in beside if path.name in words)]


def lessons() -> list[Example]:
    return [Example(_CONFIGS / f"{name}.yaml") for name in TEACHING_ORDER]


def starters() -> list[Example]:
    return [Example(path) for path in sorted((_CONFIGS / "starters").glob("*.yaml"))]


def published() -> list[Example]:
    return [Example(path) for path in sorted((_CONFIGS / "published").glob("*.yaml"))]


def research() -> list[Example]:
    return [Example(path) for path in sorted((_CONFIGS / "research").glob("*.yaml"))]


def copy_example(name: str, folder: Path) -> list[Path]:
    """Copy an example's files into a folder, and return their new paths. Nothing is overwritten."""
    examples = {example.name: example for example in (*lessons(), *starters(), *published(), *research())}
    name = name.removesuffix(".yaml")
    if name not in examples:
        raise InputError(unknown("example", name, examples))
    study, *others = examples[name].files
    contents = {folder / study.name: study.read_bytes()}
    for source in others:
        target = folder / source.name
        # Two studies may share a file, and an identical copy of it can stay.
        if not (target.is_file() and target.read_bytes() == source.read_bytes()):
            contents[target] = source.read_bytes()
    if taken := [path for path in contents if path.exists() or path.is_symlink()]:
        lines = (f"{path}: this already exists. Rename or delete it to get a fresh copy" for path in taken)
        raise InputError("\n".join(lines))
    for path, content in contents.items():
        with path.open("xb") as file:
            file.write(content)
    return list(contents)
