"""The direction of imports, what each entry point loads, and the public names."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import simstudy
from simstudy.cli import main

PACKAGE = Path(simstudy.__file__).parent
ORDER = [
    *("version", "errors", "limits", "memory", "arrays", "keys", "outcome"),
    *("numerics", "usercode", "expressions", "datafiles", "families", "plan", "draw"),
    *("design", "inference", "methods", "measures", "study", "store", "exact", "execution"),
    *("report", "explore", "workflows", "cli", "__main__"),
]
# What a part must not import although it comes earlier.
FITTING = {"draw", "design", "methods"}
APART = {
    "measures": FITTING,
    "store": FITTING,
    "report": {*FITTING, "execution"},
}


def parts_imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            modules = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (module.split(".")[1] for module in modules if module.startswith("simstudy."))


def test_a_part_imports_only_those_before_it():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if part != "__init__":
            allowed = set(ORDER[: ORDER.index(part) + 1]) - APART.get(part, set())
            wrong += [f"{path} imports {other}" for other in parts_imported(path) if other not in allowed]
    assert wrong == []


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        (
            "from simstudy.cli import main; main(['--help'], standalone_mode=False)",
            {"numpy", "pandas", "matplotlib"},
        ),
        (
            "import simstudy.execution.work",
            {"pandas", "matplotlib", "pydantic", "scipy.stats"},
        ),
    ],
)
def test_help_and_workers_load_nothing_slow(code, absent):
    shown = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert "simstudy" in shown.split()
    assert not absent & set(shown.split())


def test_every_public_name_is_typed_and_exists():
    tree = ast.parse((PACKAGE / "__init__.py").read_text(encoding="utf-8"))
    typed = {
        alias.asname for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) for alias in node.names
    }
    assert typed - {None, "__version__"} == set(simstudy.__all__)
    assert all(callable(getattr(simstudy, name)) for name in simstudy.__all__)


def test_version_and_module_entry_point():
    shown = subprocess.check_output([sys.executable, "-m", "simstudy", "--version"], text=True)
    assert shown.split()[-1] == simstudy.__version__


def test_the_json_schema_accepts_the_bundled_studies_and_refuses_a_misspelling():
    from jsonschema import Draft202012Validator
    from ruamel.yaml import YAML

    validator = Draft202012Validator(json.loads(CliRunner().invoke(main, ["schema"]).stdout))
    root = Path(__file__).parent.parent
    for path in [*root.glob("configs/**/*.yaml"), *root.glob("tests/known/**/*.yaml")]:
        study = YAML(typ="safe").load(path)
        validator.validate(study)
    assert not validator.is_valid(study | {"replicats": 10})
    assert not validator.is_valid({"methods": {"m": {"family": "normal", "formual": "y ~ x"}}})
