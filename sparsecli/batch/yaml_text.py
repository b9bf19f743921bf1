"""YAML read as plain text, lists and mappings that remember their lines.

Scalars stay text, and each option's own type converts them. So `1e-3` is a number, `010` is ten and
`NO` is Norway, none of which YAML's own guessing gets right.
"""

from pathlib import Path
from typing import Any

import yaml

from sparsecli.core.errors import InputError
from sparsecli.formats.faults import require_file

MAX_BYTES = 10_000_000
MAX_VALUES = 500_000
MAX_DEPTH = 12
# libyaml is far faster, but PyYAML can be built without it.
_FAST_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class LocatedMapping(dict[str, Any]):
    """A mapping that knows where it starts and where each of its keys is."""

    def __init__(self, place: str) -> None:
        super().__init__()
        self.place = place
        self.places: dict[str, str] = {}


def read_yaml(path: Path) -> Any:
    """The file's one document; None if it has none."""
    require_file(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than a recipe may be ({MAX_BYTES // 10**6} MB).")
        root = _compose(path)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except RecursionError:
        raise InputError(f"{path} is nested more than {MAX_DEPTH} levels deep.") from None
    except yaml.MarkedYAMLError as error:
        raise InputError(_syntax_message(path, error)) from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not a YAML recipe in UTF-8: {str(error).splitlines()[0]}.") from error
    return None if root is None else _Converter(path).convert(root, depth=0)


def _compose(path: Path) -> yaml.Node | None:
    content = path.read_bytes()
    root: yaml.Node | None
    try:
        _check_limits(content, path)
        root = yaml.compose(content, Loader=_FAST_LOADER)
    except yaml.YAMLError:
        # The Python parser names the wrong character, and takes a few things that libyaml does not.
        root = yaml.compose(content, Loader=yaml.BaseLoader)
    return root


def _check_limits(content: bytes, path: Path) -> None:
    """Refuse before any tree is built: that is slow, and deep nesting would overflow the C stack."""
    values = 0
    is_key: list[bool | None] = [None]  # For each open collection: whether a key is next; None in a list.
    for event in yaml.parse(content, Loader=_FAST_LOADER):
        if isinstance(event, yaml.CollectionEndEvent):
            is_key.pop()
        elif isinstance(event, yaml.NodeEvent):
            values += not is_key[-1]
            if is_key[-1] is not None:
                is_key[-1] = not is_key[-1]
            if values > MAX_VALUES:
                raise InputError(f"{path} has over {MAX_VALUES:,} values.")
            if len(is_key) - 1 > MAX_DEPTH:
                line = event.start_mark.line + 1 if event.start_mark else 1
                raise InputError(f"{path}, line {line}: nested more than {MAX_DEPTH} levels deep.")
            if isinstance(event, yaml.CollectionStartEvent):
                is_key.append(True if isinstance(event, yaml.MappingStartEvent) else None)


def _syntax_message(path: Path, error: yaml.MarkedYAMLError) -> str:
    problem = str(error.problem)
    hint = ""
    if "'\\t'" in problem:
        hint = " Indent with spaces, not tabs."
    elif "escape" in problem:
        hint = " Write paths with /, or in single quotes."
    elif any(word in problem for word in ("'{'", "<scalar>", "alphabetic", "'%'", "alias")):
        hint = ' Put quotes around a value that has {, * or %, as in "{stem}.h5".'
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    return f"{path}, line {line}: not valid YAML: {problem}.{hint}"


class _Converter:
    """Expands aliases within a budget."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._values_left = MAX_VALUES

    def convert(self, node: yaml.Node, depth: int) -> Any:
        self._values_left -= 1
        if self._values_left < 0:
            raise InputError(f"{self._path} has over {MAX_VALUES:,} values once its aliases are expanded.")
        if depth > MAX_DEPTH:
            raise InputError(f"{self._place(node)}: nested more than {MAX_DEPTH} levels deep.")
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in ("", "~", "null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(item, depth + 1) for item in node.value]
        return self._mapping(node, depth)

    def _mapping(self, node: yaml.Node, depth: int) -> LocatedMapping:
        mapping = LocatedMapping(self._place(node))
        for key_node, value_node in node.value:
            key, place = key_node.value, self._place(key_node)
            if not isinstance(key, str):
                raise InputError(f"{place}: a key must be a plain name.")
            if key in mapping:
                raise InputError(f"{place}: '{key}' is given twice; it is also at {mapping.places[key]}.")
            mapping[key], mapping.places[key] = self.convert(value_node, depth + 1), place
        merged = mapping.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, LocatedMapping):
                raise InputError(f"{mapping.places['<<']}: '<<' merges mappings only.")
            for key in other.keys() - mapping.keys():
                mapping[key], mapping.places[key] = other[key], other.places[key]
        return mapping

    def _place(self, node: yaml.Node) -> str:
        return f"{self._path}, line {node.start_mark.line + 1}"
