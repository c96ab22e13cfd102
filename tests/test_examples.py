"""Every example in the README, the manual and the docstrings runs."""

import doctest
import importlib
import re
from pathlib import Path
from unittest import mock

import pytest
from formulaic.transforms import TRANSFORMS

import survformula

ROOT = Path(__file__).parents[1]
PACKAGE = Path(survformula.__file__).parent
README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))
WITH_DOCTESTS = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]


def blocks(page, language):
    """A page's fenced blocks in one language, each with the number of lines before it."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^```(?:{language})\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return [(text.count("\n", 0, block.start(1)), block[1]) for block in found]


def run(page, language="python"):
    """Run a page's blocks in one namespace, so that a traceback shows the page's own line."""
    namespace = {"__name__": "__main__"}
    with mock.patch.dict(TRANSFORMS):  # an example may register our transforms
        for before, code in blocks(page, language):
            exec(compile("\n" * before + code, page, "exec"), namespace)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda p: p.stem)
def test_a_page_runs_without_error_or_warning(page):
    run(page)


@pytest.mark.filterwarnings("ignore:Starting with pandas version 4")  # lifelines' own calls
def test_the_example_that_needs_lifelines_runs():
    pytest.importorskip("lifelines")
    run(ROOT / "docs" / "transforms.md", "python|py")


def test_no_other_example_escapes_by_its_fence():
    assert [page.name for page in [README, *PAGES] if blocks(page, "py|pycon|python3")] == ["transforms.md"]
    assert not [page.name for page in PAGES if re.search(r"^ +```py", page.read_text("utf-8"), re.MULTILINE)]


def test_the_readme_shows_its_real_output(capsys):
    run(README)
    ((_, shown),) = blocks(README, "text")
    assert [line.rstrip() for line in capsys.readouterr().out.splitlines()] == shown.splitlines()


def test_the_readme_links_to_every_page_and_to_nothing_missing():
    links = {ROOT / link for link in re.findall(r"\]\(([\w./-]+)[#)]", README.read_text(encoding="utf-8"))}
    assert not set(PAGES) - links
    assert not [link for link in links if not link.exists()]


def test_the_table_of_r_functions_names_only_what_exists():
    named = re.findall(r"\bsf\.(\w+)", (ROOT / "docs" / "from-r.md").read_text(encoding="utf-8"))
    assert named
    assert not set(named) - set(survformula.__all__)


@pytest.mark.parametrize("module", WITH_DOCTESTS)
def test_docstrings_show_their_real_output(module):
    # Under the module's own globals, an example would pass for our code and not for a caller's.
    result = doctest.testmod(importlib.import_module(module), globs={"__name__": "__main__"}, verbose=False)
    assert result.attempted > 0
    assert result.failed == 0
