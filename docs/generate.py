"""Writes the files that come from the options models: the option reference and the recipes' JSON Schema."""

import json
from pathlib import Path

import typer.main

from sparsecli.cli.app import app
from sparsecli.options.schema import recipe_schema

ROOT = Path(__file__).parent.parent


def option_reference() -> str:
    """Every command's flags, as its help gives them."""
    lines = [
        "# Options",
        "",
        "Written by `docs/generate.py`. In a recipe, a solver command's flag is a key with `_` for `-`.",
    ]
    for name, command in typer.main.get_command(app).commands.items():
        lines += ["", f"## {name}", "", command.help.splitlines()[0], ""]
        lines += ["| Flag | Default | Meaning |", "|---|---|---|"]
        for parameter in command.params:
            flags = [flag for flag in parameter.opts if flag.startswith("-")]
            usage = " ".join([", ".join(flags), parameter.metavar or ""]).strip()
            default = parameter.show_default if isinstance(parameter.show_default, str) else ""
            lines.append(f"| `{usage.replace('|', chr(92) + '|')}` | {default} | {parameter.help} |")
    return "\n".join(lines) + "\n"


def generated_files() -> dict[Path, str]:
    """Each file with the text that it should have."""
    return {
        ROOT / "docs" / "options.md": option_reference(),
        ROOT / "recipes" / "recipe.schema.json": json.dumps(recipe_schema(), indent=1) + "\n",
    }


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
