"""The JSON Schema of recipes, for editors. It is made from the commands' models."""

from typing import Any

from sparsecli.options.base import SolverOptions
from sparsecli.options.kinds import COMMAS_SEPARATE
from sparsecli.options.registry import COMMANDS

RECIPE_VERSION = 1

_PATH = {"type": "string", "minLength": 1}


def recipe_schema() -> dict[str, Any]:
    """The schema, in draft 7, which editors support best."""
    definitions = {command: _options(model) for command, model in COMMANDS.items()}
    options = {
        command: {key: {"$ref": f"#/definitions/{command}/properties/{key}"} for key in own}
        for command, own in definitions.items()
    }
    defaults = {
        key: {"anyOf": [own[key] for own in options.values() if key in own]}
        for key in sorted({key for own in options.values() for key in own})
    }
    job = {
        "type": "object",
        "required": ["command"],
        "properties": {"command": {"enum": list(COMMANDS)}},
        "allOf": [
            {"if": {"properties": {"command": {"const": command}}}, "then": _job(own)}
            for command, own in options.items()
        ],
    }
    recipe = {"version": {"const": RECIPE_VERSION}, "defaults": _mapping(defaults), "jobs": _list_of(job)}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "sparsecli recipe",
        **_mapping(recipe),
        "definitions": {command: _mapping(own) for command, own in definitions.items()},
    }


def _job(options: dict[str, Any]) -> dict[str, Any]:
    inputs = {
        "description": "A path, a glob or a list of them, relative to the recipe.",
        **_one_or_many(_PATH),
    }
    sweep = _mapping({key: _list_of(option) for key, option in options.items()})
    return _mapping({"command": {}, "input": inputs, "sweep": sweep, **options})


def _options(model: type[SolverOptions]) -> dict[str, Any]:
    options = {}
    for key, field in model.model_json_schema()["properties"].items():
        kind = {name: value for name, value in field.items() if name not in ("title", "metavar", "panel")}
        about = {name: kind.pop(name) for name in ("description", "default")}
        options[key] = about | (
            _one_or_many(_as_written(kind["items"])) if model.repeats(key) else _as_written(kind)
        )
        if COMMAS_SEPARATE in model.model_fields[key].metadata:
            options[key]["anyOf"].append({"type": "string", "pattern": "^[0-9, ]+$"})
    return options


def _as_written(kind: dict[str, Any]) -> dict[str, Any]:
    """Text such as a column's name may be a bare number in a recipe."""
    if "anyOf" in kind:
        return {"anyOf": [_as_written(choice) for choice in kind["anyOf"]]}
    if "const" in kind:
        return {"enum": [kind["const"]]}
    return {"type": ["string", "number"]} if kind.get("type") == "string" and "enum" not in kind else kind


def _mapping(properties: dict[str, Any]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _list_of(item: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": item, "minItems": 1}


def _one_or_many(item: dict[str, Any]) -> dict[str, Any]:
    return {"anyOf": [item, _list_of(item)]}
