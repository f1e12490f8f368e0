"""Sphinx's settings for `python dev.py docs`. The pages are plain Markdown, and index.md arranges them."""

import re

import simstudy

project = "simstudy"
release = simstudy.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 4
smartquotes = False  # or an option's -- would become a dash

default_role = "code"  # docstrings mark code as Markdown does
autodoc_default_options = {
    "members": True,
    "undoc-members": True,
    "exclude-members": "model_config, __init__",
}
autodoc_class_signature = "separated"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"simstudy {release}"
html_copy_source = False
html_show_copyright = False
html_show_search_summary = False  # a browser cannot fetch the excerpts from a folder
html_use_index = False
html_static_path = html_css_files = ["site.css"]


def add_navigation(app, name, source):
    """Each section of index.md becomes a part of the sidebar, with the pages that its table lists."""
    if name == "index":
        for caption, section in re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", source[0], re.MULTILINE):
            if pages := re.findall(r"^\| \[(.*?)\]\(([\w-]+)\.md\)", section, re.MULTILINE):
                entries = "".join(f"{title} <{page}>\n" for title, page in pages)
                source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n{entries}```\n"


def setup(app):
    from pygments.lexers import TextLexer

    app.add_lexer("csv", TextLexer)
    app.connect("source-read", add_navigation)
