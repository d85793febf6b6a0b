"""The examples in the README, the manual and the docstrings run, and print what they show."""

import doctest
import re
import shutil
from importlib import import_module
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OPTIONS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE

pytestmark = pytest.mark.filterwarnings("ignore::steepest.ConvergenceWarning")


def with_examples(paths):
    return [path for path in paths if ">>> " in path.read_text("utf-8")]


@pytest.mark.parametrize("page", with_examples(PAGES), ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples" / "data", tmp_path / "examples" / "data")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("Agg")
    text = page.read_text("utf-8").replace("```", "")
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    failed, attempted = doctest.DocTestRunner(optionflags=OPTIONS).run(examples)
    plt.close("all")
    assert attempted > failed == 0


@pytest.mark.parametrize("path", with_examples(sorted(ROOT.glob("src/**/*.py"))), ids=str)
def test_docstrings(path):
    name = ".".join(path.relative_to(ROOT / "src").with_suffix("").parts)
    failed, attempted = doctest.testmod(import_module(name), optionflags=OPTIONS)
    assert attempted > failed == 0


def test_links_lead_somewhere():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\(([^):#]+)[#)]", page.read_text("utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
