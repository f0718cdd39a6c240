"""Runs the Python examples of each page, top to bottom, and follows its links."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from veraguard import Verifier
from veraguard.trainer import load_recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def name(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def examples(page):
    return [each.content for each in blocks(page) if (each.type, each.info) == ("fence", "python")]


def anchors(page):
    """Those that GitHub makes from the headings."""
    found, seen = set(), Counter()
    for opener, title in pairwise(blocks(page)):
        if opener.type == "heading_open":
            words = "".join(each.content for each in title.children)
            slug = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return found


def broken_links(page):
    inlines = (each for block in blocks(page) for each in block.children or ())
    for link in filter(None, (each.attrGet("href") or each.attrGet("src") for each in inlines)):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (url.fragment and unquote(url.fragment) not in anchors(target)):
            yield link


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name)
def test_examples_run(page, cheese, monkeypatch, tmp_path):
    monkeypatch.setattr(Verifier, "load", lambda *_, **__: cheese)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for example in examples(page):
        exec(compile(example, name(page), "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_missing_files_and_anchors_are_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The `drop` action, again\n\n```sh\n# comment\n```\n\n"
        "[a](#the-drop-action-again) [b](#comment) [c](page.md#gone) ![d](gone.png)\n"
    )
    assert list(broken_links(page)) == ["#comment", "page.md#gone", "gone.png"]


def test_the_source_names_only_pages_that_exist():
    folders = ("veraguard", "trainer", "integrations", "benchmarks", "examples")
    named = {
        page
        for folder in folders
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".toml", ".sh", ".html", ".js")
        for page in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text("utf-8"))
    }
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_the_example_recipe_is_valid(tmp_path):
    (example,) = (each for each in blocks(ROOT / "docs/guide/training.md") if each.info == "toml")
    (tmp_path / "recipe.toml").write_text(example.content)
    assert load_recipe(tmp_path / "recipe.toml").model.checkpoint == "builtin"
