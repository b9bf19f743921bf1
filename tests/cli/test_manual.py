"""What the manual and the help tell a user to type works."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer.main

from sparsecli.cli.app import app
from sparsecli.options.registry import COMMANDS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RECIPES = sorted(ROOT.glob("recipes/*.yaml"))


def typed_lines(page):
    return re.findall(r"^sparsecli (?:run|show|" + "|".join(COMMANDS) + ") .*", page.read_text("utf-8"), re.M)


def on_samples(page):
    """The lines that name a sample, a recipe or an earlier line's output."""
    return [line for line in typed_lines(page) if re.search(r"sample_data/|recipes/|show out/", line)]


@pytest.fixture
def in_a_clone(cli):
    Path("sample_data").symlink_to(ROOT / "sample_data")
    shutil.copytree(ROOT / "recipes", "recipes")
    return cli


@pytest.mark.parametrize("page", list(filter(on_samples, PAGES)), ids=lambda page: page.name)
def test_a_pages_commands_on_sample_data_run(in_a_clone, page):
    for line in on_samples(page):
        finished = in_a_clone(*shlex.split(line, comments=True)[1:])
        assert finished.code == 0, f"{line}\n{finished.err}"


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.name)
def test_a_recipe_runs_and_is_then_up_to_date(in_a_clone, recipe):
    assert in_a_clone("run", f"recipes/{recipe.name}").code == 0
    assert any(Path("out").glob("*.h5"))
    statuses = re.findall(r'"status": "(\w+)"', in_a_clone("run", f"recipes/{recipe.name}", "--json").out)
    assert set(statuses) == {"up_to_date"}


def test_every_other_example_has_only_flags_that_exist():
    commands = typer.main.get_command(app).commands
    lines = [line for page in PAGES for line in typed_lines(page)]
    lines += [line for command in commands.values() for line in command.epilog.split("\n\n")[1:]]
    for line in lines:
        _, name, *words = shlex.split(line, comments=True)
        flags = {flag for option in commands[name].params for flag in option.opts} | {"--help"}
        assert {word for word in words if re.match("--?[a-z]", word)} <= flags, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}
