"""The docs' examples run, their studies load, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
import tutorial
from typer.main import get_command

import scenesim as ss
from docs import reference
from scenesim.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL
    )


@each_page
def test_python_examples_run_and_studies_load(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for text in blocks(page, "toml"):
        if named := re.match(r"# (\S+\.toml)\n", text):  # a file that the page's Python may load
            Path(named[1]).write_text(text, encoding="utf-8")
    namespace = {}
    for code in blocks(page, "python"):
        exec(compile(code, str(page), "exec"), namespace)
    for text in blocks(page, "toml"):
        if "[[objects]]" in text:
            Path("example.toml").write_text(text, encoding="utf-8")
            assert ss.load_study("example.toml").variants


@each_page
def test_commands_and_their_options_exist(page):
    commands = get_command(app).commands
    text = "\n".join(blocks(page, "(?:console|sh|bash)?")).replace("\\\n", " ")
    for line in re.findall(r"^(?:\$ )?scenesim (\w.*)", text, re.MULTILINE):
        name, *arguments = shlex.split(line, comments=True)
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert {word for word in arguments if word.startswith("--")} <= options, line


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            ]


@pytest.mark.parametrize("name", reference.PAGES)
def test_a_reference_page_is_what_the_source_gives(name):
    is_current = (ROOT / "docs" / name).read_text("utf-8") == reference.PAGES[name]()
    assert is_current, "run make docs"


def test_every_key_of_a_study_file_is_explained():
    page = (ROOT / "docs" / "study-files.md").read_text("utf-8")
    keys = re.findall(r"^- \*\*.*", page, re.MULTILINE)
    assert len(keys) > 200
    assert [key for key in keys if not re.search(r"(\*\*|\)): ", key)] == []


def test_the_tutorial_draws_the_curves_that_it_asks_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = tutorial.follow(scenes=3)
    legend = [text.get_text() for text in names["ax"].get_legend().get_texts()]
    assert legend == ["right", "both", "either", "theory"]
    assert (tmp_path / "berry.pdf").exists()
