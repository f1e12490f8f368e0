"""The examples in the manual run, and its links lead somewhere.

A block whose first line is a comment with a file name is written to that file. Then `sh` blocks and other
`python` blocks run, in the order of the page. A `text` block straight after an `sh` block is part of
what that prints, with `...` for lines that are left out.
"""

import re
import shlex
import shutil
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from r_support import need_r
from ruamel.yaml import YAML

import simstudy
from simstudy.cli import main
from simstudy.expressions import FUNCTIONS
from simstudy.families.registry import DISTRIBUTIONS
from simstudy.measures.registry import MEASURES
from simstudy.methods.likelihood.intervals import INTERVALS
from simstudy.study import schema

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
WITHOUT_EXAMPLES = {"index.md", "architecture.md", "benchmarks.md"}


def text_of(page):
    return PAGES[page].read_text(encoding="utf-8")


def blocks(page):
    """The language and text of each block, and the output that is shown for it."""
    pattern = r"^```(\S*)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?"
    return re.findall(pattern, text_of(page), re.MULTILINE | re.DOTALL)


def plain(text):
    return " ".join(text.replace("\\", "/").split())


def run_commands(code):
    output = ""
    for line in code.replace("\\\n", " ").splitlines():
        program, *words = shlex.split(line, comments=True)
        assert program == "simstudy"
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}: {result.output}"
        output += result.output
    return output


@pytest.mark.parametrize("page", [page for page in PAGES if page not in WITHOUT_EXAMPLES])
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    assert {"sh", "python"} & {language for language, *_ in blocks(page)}
    if any(".R:" in code for language, code, _ in blocks(page) if language == "yaml"):
        need_r()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")  # a wider terminal lays tables out otherwise
    shutil.copytree(ROOT / "configs", "configs")
    namespace = {"__name__": "example"}
    for language, code, shown in blocks(page):
        if name := re.match(r"# ([\w-]+\.\w+)\n", code):
            Path(name[1]).write_text(code[name.end() :] if language == "csv" else code, encoding="utf-8")
        elif language == "python":
            exec(code, namespace)
        elif language == "sh":
            output = run_commands(code)
            assert all(plain(part) in plain(output) for part in shown.split("...\n")), output


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_index_lists_every_page_once():
    listed = re.findall(r"^\| \[.*?\]\(([\w-]+\.md)\)", text_of("index.md"), re.MULTILINE)
    assert sorted(listed) == sorted(PAGES.keys() - {"README.md", "index.md"})


def test_the_gallery_has_every_bundled_study():
    listed = re.findall(r"\[`([\w-]+)`\]\(\.\./(configs/\S+\.yaml)\)", text_of("gallery.md"))
    bundled = [(path.stem, path.relative_to(ROOT).as_posix()) for path in ROOT.glob("configs/**/*.yaml")]
    assert sorted(listed) == sorted(bundled)


@pytest.mark.parametrize("page", PAGES)
def test_a_study_to_copy_is_bundled(page):
    named = set(re.findall(r"simstudy new ([a-z][\w-]+)", text_of(page)))
    assert named <= {path.stem for path in ROOT.glob("configs/**/*.yaml")}


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"^\.\. auto\w+:: (\w+)", text_of("api-reference.md"), re.MULTILINE)
    assert sorted(listed) == sorted(simstudy.__all__)


def test_the_citation_and_the_changelog_have_this_version():
    assert YAML(typ="safe").load(ROOT / "CITATION.cff")["version"] == simstudy.__version__
    assert f"\n## {simstudy.__version__}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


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
