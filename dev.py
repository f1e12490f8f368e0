"""Use a checkout with nothing but Python 3.11 or later. The first call sets up .venv.

python dev.py run configs/fish.yaml    any simstudy command
python dev.py test                     the tests; further arguments go to pytest
python dev.py lint                     ruff and mypy
python dev.py docs                     the manual as a searchable site, in site/index.html
python dev.py bench                    the benchmarks; further arguments choose among them
python dev.py wine                     the tests on Python for Windows, under Wine
"""

import hashlib
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
TASKS = {
    "test": ("test", [["-m", "pytest", "-n", "auto", "--dist", "worksteal"]]),
    "lint": ("test,lint", [["-m", "ruff", "check"], ["-m", "ruff", "format", "--check"], ["-m", "mypy"]]),
    "docs": ("docs", [["-m", "sphinx", "--fail-on-warning", "--fresh-env", "--quiet", "docs", "site"]]),
    "bench": ("test", [["benchmarks"]]),
    "wine": ("", [["tests/wine.py"]]),
}


def set_up(extras: str) -> Path:
    """The environment's Python, with simstudy and those extras installed."""
    python = Path(sysconfig.get_path("scripts", "venv", {"base": str(VENV)}), "python")
    digest = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + bytes(ROOT)).hexdigest()[:12]
    stamp = VENV / f"installed-{extras}-{digest}"
    if not stamp.exists():
        print(f"Setting up {VENV}. This takes a minute, once.", file=sys.stderr)
        if not any(VENV.glob("installed-*")):
            venv.create(VENV, with_pip=True)
        target = f".[{extras}]" if extras else "."
        install = [
            python,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--disable-pip-version-check",
            "--editable",
            target,
        ]
        if subprocess.call(install, cwd=ROOT):
            sys.exit("The installation failed; pip's message is above.")
        stamp.touch()
    return python


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("simstudy needs Python 3.11 or later.")
    if not arguments or arguments[0] not in TASKS:
        return subprocess.call([set_up(""), "-m", "simstudy", *arguments])
    extras, commands = TASKS[arguments[0]]
    python = set_up(extras)
    return max(subprocess.call([python, *command, *arguments[1:]], cwd=ROOT) for command in commands)


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
