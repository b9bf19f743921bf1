"""Where a task's files go: folders, templates, default names, and what may be replaced."""

import re
from collections.abc import Iterator
from pathlib import Path

from sparsecli.batch.job import Job, RecipeSetting
from sparsecli.batch.links import real_path
from sparsecli.batch.task import PARTNERS, STANDARD_STREAM, Target
from sparsecli.core.errors import listing, suggestion
from sparsecli.core.result import Result
from sparsecli.options.base import DELIVERY_KEYS, SolverOptions
from sparsecli.options.registry import COMMANDS

PLOT_EXTENSIONS = (".png", ".pdf", ".svg")
HDF5_EXTENSIONS = (".h5", ".hdf5")


def stem(path: Path) -> str:
    """A file's name without its extension, counting `.csv.gz` as one."""
    if path == STANDARD_STREAM:
        return "stdin"
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def fill(template: str, source: Path, options: SolverOptions | None, setting: RecipeSetting) -> str:
    """Replace `{stem}`, `{parent}` and option names in a path."""

    def replacement(match: re.Match[str]) -> str:
        name = match[1]
        if name == "stem":
            return stem(source)
        if name == "parent":
            return source.absolute().parent.name
        names = [key for key in (type(options).model_fields if options else ()) if key not in DELIVERY_KEYS]
        if name not in names:
            raise setting.error(f"{{{name}}} is unknown. {suggestion(name, ['stem', 'parent', *names])}")
        return _as_name(getattr(options, name))

    return re.sub(r"\{(\w+)\}", replacement, template)


def task_targets(job: Job, source: Path, options: SolverOptions) -> Iterator[Target]:
    """The outputs and the plot of one task."""
    default_name = f"{stem(source)}.{options.command}"
    setting = job.setting("output")
    outputs = [
        _output_target(fill(template, source, options, setting), default_name, options.exports, setting)
        for template in dict.fromkeys(options.output)
    ] or [Target(Path(f"{default_name}.h5"), ".h5", named_by_default=True)]
    for target in outputs:
        yield from _with_partner(target)
        for extension in options.default_exports if target.named_by_default else ():
            if not any(other.extension == extension for other in outputs):
                yield Target(target.path.with_suffix(extension), extension, named_by_default=True)
    if options.plot is not None:
        setting = job.setting("plot")
        yield _plot_target(fill(options.plot, source, options, setting), default_name, setting)


def export_targets(path: Path, result: Result, outputs: list[str], plot: str | None) -> list[Target]:
    """The targets of `show` for the result at `path`, checked as a task's are."""
    setting, exports = RecipeSetting(None, ""), COMMANDS[result.command].exports
    targets = [
        _output_target(fill(text, path, None, setting), stem(path), exports, setting) for text in outputs
    ]
    targets = [part for target in targets for part in _with_partner(target)]
    if plot is not None:
        targets.append(_plot_target(fill(plot, path, None, setting), stem(path), setting))
    sources = [entry["path"] for entry in result.provenance["inputs"].values()]
    protected = {path.resolve(), *map(Path, sources)}
    for target in targets:
        if target.path != STANDARD_STREAM:
            if real_path(target.path) in protected:
                raise setting.error(
                    f"{target.path} is this result or its input, which are never overwritten."
                )
            check_replaceable(target, sources[0], setting)
    return targets


def _output_target(text: str, default_name: str, exports: tuple[str, ...], setting: RecipeSetting) -> Target:
    """The target of one `-o`."""
    if text == "-":
        if ".csv" not in exports:
            raise setting.error("- is CSV on standard output, and this kind of result has no CSV form.")
        return Target(STANDARD_STREAM, ".csv")
    path, by_default = _located(text, f"{default_name}.h5", setting)
    extension = _extension(path, (*HDF5_EXTENSIONS, *exports), setting)
    return Target(path, ".h5" if extension in HDF5_EXTENSIONS else extension, named_by_default=by_default)


def _with_partner(target: Target) -> list[Target]:
    """The target, and the second file of a format that has two."""
    partner = PARTNERS.get(target.extension)
    return [target] if partner is None else [target, Target(target.path.with_suffix(partner), partner)]


def _plot_target(text: str, default_name: str, setting: RecipeSetting) -> Target:
    """The target of `--plot`."""
    path, by_default = _located(text, f"{default_name}.png", setting)
    return Target(path, _extension(path, PLOT_EXTENSIONS, setting), is_plot=True, named_by_default=by_default)


def check_replaceable(target: Target, input_identity: str, setting: RecipeSetting) -> None:
    """Refuse a target that cannot be made, or an existing HDF5 file that is not this task's to replace."""
    path = target.path
    if not path.exists():
        nearest = next(folder for folder in path.absolute().parents if folder.exists())
        if not nearest.is_dir():
            raise setting.error(f"{path} cannot be made, because {nearest} is a file.")
    elif not path.is_file():
        raise setting.error(f"{path} exists and is not a regular file.")
    elif target.extension == ".h5":
        from sparsecli.formats.results.files import is_foreign_hdf5, read_provenance

        if is_foreign_hdf5(path):
            raise setting.error(
                f"{path} is not a sparsecli result, so it is not replaced. Choose another name."
            )
        if target.named_by_default and (provenance := read_provenance(path, "inputs")):
            earlier = provenance[0]["input"]["path"]
            if earlier != input_identity and Path(earlier).exists():
                raise setting.error(
                    f"{path} holds the result of another input, {earlier}. Choose a name with -o."
                )


def _located(text: str, default_name: str, setting: RecipeSetting) -> tuple[Path, bool]:
    path = setting.path(text)
    if any(len(part.encode(errors="replace")) > 255 for part in path.parts):
        raise setting.error(f"the name {path!s:.40}... is too long.")
    is_folder = text.endswith("/") or path.is_dir()
    return (path / default_name if is_folder else path), is_folder


def _extension(path: Path, allowed: tuple[str, ...], setting: RecipeSetting) -> str:
    for extension in allowed:
        if path.name.lower().endswith(extension):
            return extension
    raise setting.error(
        f"{path} must end in a format's extension ({listing(allowed, limit=12)}), or in / for a folder."
    )


def _as_name(value: object) -> str:
    """An option's value as part of one file name."""
    if isinstance(value, tuple):
        return "+".join(map(_as_name, value))
    if isinstance(value, Path):
        return stem(value)
    text = "auto" if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)
    return re.sub(r"[/\\\0]|^\.\.?$", "_", text)
