"""YAML text to plain data with line numbers, catching the slips that YAML would read in silence."""

import math
import re
import unicodedata
import warnings
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from simstudy import limits
from simstudy.errors import InputError
from simstudy.plan.source import Key, Problems, Source
from simstudy.study.scanner import ExpressionScanner

_WHOLE = re.compile(r"[-+]?[0-9][0-9_]{0,99}")
_DECIMAL = re.compile(r"[-+]?(?:[0-9][0-9_]*\.?[0-9_]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None, ".inf": float("inf")}
_PROSE = ("title", "aim", "notes")
_NEGATION = 'a value cannot start with "!". For negation, write "not"'
_COMMA_ADVICE = "Write a decimal with a point (0.25), and a thousand as 1000 or 1_000"


def read_file(path: Path) -> tuple[Source, Problems]:
    """Read a study file. The problems are those after which validation can still go on."""
    try:
        with path.open("rb") as file:
            raw = file.read(limits.FILE_BYTES + 1)
        if len(raw) > limits.FILE_BYTES:
            raise InputError(f"{path}: a study file may have at most {limits.FILE_BYTES:,} bytes")
        return read_text(raw.decode("utf-8-sig"), path)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8") from None


def read_text(text: str, path: Path) -> tuple[Source, Problems]:
    # Text copied from a web page has no-break spaces, which YAML does not count as spaces.
    text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
    builder = _Builder(path, text)
    root = _compose(text, path)
    if not isinstance(root, MappingNode):
        what = "is empty" if root is None else "should hold keys such as data: and methods:"
        raise InputError(f"{path}:1: the study file {what}")
    document = builder.build(root, ())
    return Source(document, path, path.resolve().parent, builder.lines), builder.problems


def read_value(text: str, place: str) -> Any:
    """Read one value typed on the command line, as it would be read in a study file."""
    try:
        source, problems = read_text(f"value: {text}", Path(place))
        problems.raise_any()
    except InputError as error:  # which has no line to give
        raise InputError(re.sub(r"(?m)^.*?:\d+: (value\S*: )?", lambda _: f"{place}: ", str(error))) from None
    return source.document["value"]


def _compose(text: str, path: Path) -> Node | None:
    lines = text.splitlines()
    for number, line in enumerate(lines, 1):
        if line.count("[") - line.count("]") + line.count("{") - line.count("}") > 5 * limits.FILE_DEPTH:
            raise InputError(f"{path}:{number}: a study may be nested at most {limits.FILE_DEPTH} deep")
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner = ExpressionScanner
    try:
        with warnings.catch_warnings(action="ignore"):
            root: Node | None = yaml.compose(text)
    except RecursionError:
        raise InputError(f"{path}:1: a study may be nested at most {limits.FILE_DEPTH} deep") from None
    except MarkedYAMLError as error:
        opened = error.context_mark and re.search("flow|quoted|simple key", error.context or "")
        mark = error.context_mark if opened else error.problem_mark
        line = lines[mark.line] if mark.line < len(lines) else ""
        raise InputError(f"{path}:{mark.line + 1}: {_explain(error, line)}") from None
    except (YAMLError, ValueError, AssertionError, OverflowError) as error:
        number = text.count("\n", 0, getattr(error, "position", 0)) + 1
        cause = (
            "this is not UTF-8 text. Save the file as UTF-8" if "\0" in text else str(error).split("\n")[0]
        )
        raise InputError(f"{path}:{number}: {cause}") from None
    return root


def _explain(error: MarkedYAMLError, line: str) -> str:
    problem, context = error.problem or "", error.context or ""
    if "\t" in line:
        return "this line has a tab, which YAML does not allow. Use spaces"
    if re.search(r":\s+!", line):
        return _NEGATION
    if line.startswith("```"):
        return "remove this line, which came along with text copied from a page"
    if "cannot start any token" in problem:
        return "a value that starts with `, % or @ needs quotes around it"
    if "mapping values are not allowed" in problem:
        if line.count(": ") > 1:
            return 'a value with ": " in it needs quotes around it'
        return "this line is indented too far, or the line above lacks a space after its colon"
    if "simple key" in context:
        return 'expected "key: value", with a space after the colon'
    if "quoted" in context:
        return "a quotation mark is never closed"
    if "flow" in context:
        return "a [ or { is not closed properly, or a comma is missing between its items"
    if re.search(r""":\s+["'\[{].*["'\]}]\s*[^\s#]""", line):
        return "a value that starts with a quotation mark or a bracket and goes on needs quotes around it all"
    if "block" in context:
        return "this line is not indented like those around it"
    return f"this is not valid YAML: {context} {problem}".replace("  ", " ")


@dataclass
class _Builder:
    path: Path
    text: str
    lines: dict[Key, int] = field(default_factory=dict)
    problems: Problems = field(default_factory=Problems)
    size: int = 0

    def place(self, key: Key) -> str:
        return Source({}, self.path, lines=self.lines).place(*key)

    def count(self, key: Key, depth: int) -> None:
        self.size += 1
        if self.size > limits.FILE_VALUES:
            raise InputError(
                f"{self.place(key[:1])}: a study may expand to at most {limits.FILE_VALUES:,} values"
            )
        if depth > limits.FILE_DEPTH:
            raise InputError(f"{self.place(key[:1])}: a study may be nested at most {limits.FILE_DEPTH} deep")

    def build(self, node: Node, key: Key) -> Any:
        self.count(key, len(key))
        if isinstance(node, MappingNode):
            return self.mapping(node, key, len(key))
        if isinstance(node, SequenceNode):
            self.check_commas(node, key)
            for position, item in enumerate(node.value):
                self.lines[(*key, position)] = item.start_mark.line + 1
            return [self.build(item, (*key, position)) for position, item in enumerate(node.value)]
        return self.scalar(node, key)

    def scalar(self, node: Node, key: Key) -> Any:
        text: str = node.value
        if self.text.startswith("!", node.start_mark.index) and not self.text.startswith(
            "!!", node.start_mark.index
        ):
            self.problems.add(self.place(key), _NEGATION)
        if getattr(node, "style", None) or (len(key) == 1 and key[0] in _PROSE):
            return text
        plain = text.replace("\N{MINUS SIGN}", "-")
        if _WHOLE.fullmatch(plain):
            return int(plain.replace("_", ""))
        if _DECIMAL.fullmatch(plain):
            if math.isinf(number := float(plain.replace("_", ""))):
                self.problems.add(self.place(key), "a number may be at most 1e308")
            return number
        if re.fullmatch(r"-?[0-9]+(,[0-9]+)+", plain):
            self.problems.add(self.place(key), f'"{text}" has a comma. {_COMMA_ADVICE}')
            return (
                float(".".join(plain.split(",")[:2]))
                if plain.startswith("0,")
                else int(plain.split(",")[0][:99])
            )
        return _WORDS.get(text.lower(), text)

    def mapping(self, node: MappingNode, key: Key, depth: int) -> dict[str, Any]:
        self.count(key, depth)
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        first_lines: dict[str, int] = {}
        for name_node, value_node in node.value:
            line = name_node.start_mark.line + 1
            if not isinstance(name_node, ScalarNode):
                raise InputError(f"{self.path}:{line}: a key must be a plain name")
            name = name_node.value
            if name == "<<":
                for other in value_node.value if isinstance(value_node, SequenceNode) else [value_node]:
                    if not isinstance(other, MappingNode):
                        raise InputError(f"{self.path}:{line}: << merges a mapping, as in <<: *base")
                    merged = self.mapping(other, key, depth + 1) | merged
            elif name in first_lines:
                self.lines[(*key, name)] = line
                self.problems.add(
                    self.place((*key, name)), f"this key is given twice, first on line {first_lines[name]}"
                )
            else:
                self.lines[(*key, name)] = first_lines[name] = line
                own[name] = self.build(value_node, (*key, name))
        return merged | own

    def check_commas(self, node: SequenceNode, key: Key) -> None:
        """`[1,000]` and `[0,25, 0,5]` are lists to YAML, but not the ones that were meant."""
        items = node.value
        if not node.flow_style or not all(isinstance(item, ScalarNode) for item in items):
            return
        tight = [
            (left.value, right.value)
            for left, right in pairwise(items)
            if right.start_mark.index == left.end_mark.index + 1
            and _WHOLE.fullmatch(left.value)
            and right.value.isdigit()
        ]
        all_whole = all(_WHOLE.fullmatch(item.value) for item in items)
        for left, right in tight:
            padded = len(right) > 1 and right.startswith("0")
            if padded or (all_whole and len(tight) < len(items) - 1 and (left == "0" or len(right) == 3)):
                self.problems.add(
                    self.place(key),
                    f'"{left},{right}" would be read as two values. {_COMMA_ADVICE}; '
                    "or put a space after the comma",
                )
                return
