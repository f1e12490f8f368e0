"""The examples in the manual run, and its links lead somewhere.

A block whose first line is a comment with a file name is written to that file. Then `sh` blocks and other
`python` blocks run, in the order of the page.
"""

import re
import shlex
import shutil
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from r_support import need_r

from simstudy.cli import main
from simstudy.expressions import FUNCTIONS
from simstudy.families.registry import DISTRIBUTIONS
from simstudy.measures.registry import MEASURES
from simstudy.methods.likelihood.intervals import INTERVALS
from simstudy.study import schema

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", text_of(page), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if {"sh", "python"} & {kind for kind, _ in blocks(page)}]
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    if any(".R:" in code for language, code in blocks(page) if language == "yaml"):
        need_r()
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "configs", "configs")
    namespace = {"__name__": "example"}
    for language, code in blocks(page):
        if name := re.match(r"# ([\w-]+\.\w+)\n", code):
            Path(name[1]).write_text(code[name.end() :] if language == "csv" else code, encoding="utf-8")
        elif language == "python":
            exec(code, namespace)
        elif language == "sh":
            for words in (
                shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines()
            ):
                if words[:1] == ["simstudy"]:
                    result = CliRunner().invoke(main, words[1:], catch_exceptions=False)
                    assert result.exit_code == 0, f"{words}: {result.output}"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
    assert page == "README.md" or f"docs/{page}" in text_of("README.md")


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("study-file.md", [*schema.Study.model_fields, *schema.Method.model_fields, *FUNCTIONS]),
        ("families.md", list(DISTRIBUTIONS)),
        ("inference.md", INTERVALS),
        ("measures.md", MEASURES),
    ],
)
def test_the_reference_leaves_nothing_out(page, names):
    assert [name for name in names if not re.search(rf"`[^`]*\b{name}\b[^`]*`", text_of(page))] == []


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_every_command_is_listed_and_its_options_are_on_the_page_that_it_links_to(name):
    (row,) = re.findall(rf"^\| `{name}\b.*", text_of("commands.md"), re.MULTILINE)
    text = "".join(map(text_of, ["commands.md", *re.findall(r"\(([\w-]+\.md)", row)]))
    parameters = main.get_command(click.Context(main), name).params
    options = [(each.secondary_opts or each.opts)[0] for each in parameters if isinstance(each, click.Option)]
    assert [each for each in options if not re.search(rf"{each}(?![\w-])", text)] == []
