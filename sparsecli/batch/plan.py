"""From jobs to tasks. Everything that can be checked without doing the work is checked here."""

import collections
import dataclasses
import fnmatch
import functools
import glob
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from sparsecli.batch.job import MAX_TASKS, Job, RecipeSetting
from sparsecli.batch.links import expand_glob, real_path
from sparsecli.batch.receipts import shows_its_writer, was_written_by_sparsecli
from sparsecli.batch.targets import check_replaceable, fill, task_targets
from sparsecli.batch.task import STANDARD_STREAM, Target, Task, is_partitioned_table
from sparsecli.core.array_names import split_array_name
from sparsecli.core.errors import InputError, counted, listing
from sparsecli.options.base import SolverOptions


def plan(jobs: list[Job], standard_input: Path | None = None) -> list[Task]:
    """The tasks of these jobs, in order. `standard_input` is the file that stands for the input `-`."""
    planner = _Planner(standard_input, frozenset())
    for job in jobs:
        planner.add(job)
    if planner.matched_outputs:
        # On a second run `*.csv` also matches what the first run wrote. Those files are not inputs.
        planner = _Planner(standard_input, frozenset(planner.matched_outputs))
        for job in jobs:
            planner.add(job)
    return planner.tasks


def shard(tasks: list[Task], share: str) -> list[Task]:
    """The share `I/N` of the tasks, with I from 1. Tasks that read each other's outputs stay together."""
    match = re.fullmatch(r"(\d+)/(\d+)", share.strip())
    index, count = map(int, match.groups()) if match else (0, 0)
    if not 1 <= index <= count:
        raise InputError(f"--shard: must be I/N with I from 1 to N, such as 1/4, not '{share}'.")
    leader = list(range(len(tasks)))

    def root(position: int) -> int:
        while leader[position] != position:
            leader[position] = leader[leader[position]]
            position = leader[position]
        return position

    for position, task in enumerate(tasks):
        for earlier in task.after:
            first, second = sorted((root(earlier), root(position)))
            leader[second] = first
    groups: dict[int, int] = {}
    kept = [p for p in range(len(tasks)) if groups.setdefault(root(p), len(groups)) % count == index - 1]
    renumbered = {old: new for new, old in enumerate(kept)}
    return [dataclasses.replace(tasks[p], after=tuple(renumbered[e] for e in tasks[p].after)) for p in kept]


class _Planner:
    def __init__(self, standard_input: Path | None, earlier_outputs: frozenset[Path]) -> None:
        self.tasks: list[Task] = []
        self.matched_outputs: set[Path] = set()
        """Files of an earlier run that a glob matched, and that a task turned out to write."""
        self._earlier_outputs = earlier_outputs
        self._matched: set[Path] = set()
        self._broken_links: set[Path] = set()
        self._standard_input = standard_input
        self._writers: dict[Path, int] = {}
        self._planned_by_folder: dict[Path, list[Path]] = collections.defaultdict(list)
        self._read: set[Path] = set()
        self._resolved = functools.cache(real_path)

    def add(self, job: Job) -> None:
        if job.inputs is None:
            raise RecipeSetting(None, job.place).error(
                f"{job.model.command} needs an input ({job.model.input_name})."
            )
        sources = {source.absolute(): source for source in self._sources(job.inputs)}
        if len(self.tasks) + len(sources) * job.sweep_size() > MAX_TASKS:
            raise RecipeSetting(None, job.place).error(
                f"the inputs and the sweep give over {MAX_TASKS:,} tasks."
            )
        variants = list(job.variants())
        # Two names of one file are two inputs, unless they also lead to the same outputs.
        distinct: dict[tuple[object, ...], Task] = {}
        for source, (variant, options) in itertools.product(sources.values(), enumerate(variants)):
            task = self._task(job, source, options)
            distinct.setdefault((variant, *map(self._resolved, (*task.reads.values(), *task.writes))), task)
        tasks = self._without_own_outputs(list(distinct.values()))
        if self._broken_links:
            links = sorted(self._broken_links)
            warning = f"Skipped {counted(len(links), 'symbolic link')} to no file: {listing(links)}."
            tasks[0] = dataclasses.replace(tasks[0], warnings=(warning,))
            self._broken_links.clear()
        # Reads come first, so that no task of this job can overwrite the input of a later one.
        tasks = [self._register_reads(job, task) for task in tasks]
        for task in tasks:
            self._register_writes(job, task)

    def _sources(self, inputs: RecipeSetting) -> Iterator[Path]:
        for pattern in inputs.value:
            if pattern == "-":
                if self._standard_input is None:
                    raise inputs.error("only a command line can read standard input.")
                yield STANDARD_STREAM
                continue
            path = inputs.path(pattern)
            if os.path.lexists(path) or self._resolved(path) in self._writers or not glob.has_magic(pattern):
                yield path
                continue
            escaped = RecipeSetting(None, inputs.place, Path(glob.escape(str(inputs.folder)))).path(pattern)
            if not (matches := self._glob(escaped)):
                raise inputs.error(f"{path} matches no file.")
            yield from matches

    def _glob(self, pattern: Path) -> list[Path]:
        """The inputs that a glob finds, now or once the earlier jobs have run."""
        found = []
        for path in expand_glob(pattern):
            # A link may lead to what an earlier job has yet to write.
            if path.is_file() or is_partitioned_table(path) or Path(os.path.realpath(path)) in self._writers:
                if self._resolved(path) not in self._earlier_outputs:
                    found.append(path)
            elif not path.exists():
                self._broken_links.add(path)
        self._matched.update(map(self._resolved, found))
        if tables := set(filter(is_partitioned_table, found)):
            found = [path for path in found if tables.isdisjoint(path.parents)]
        matches = {path.absolute(): path for path in (*self._planned(pattern), *found)}
        return sorted(matches.values(), key=lambda path: (self._resolved(path), path.is_symlink(), path))

    def _planned(self, pattern: Path) -> Iterator[Path]:
        """The outputs of earlier jobs that a glob will match once they exist."""
        folder = real_path(Path(glob.escape(str(Path.cwd())), pattern).parent)
        folders = self._planned_by_folder if glob.has_magic(str(folder)) else [folder]
        for path in itertools.chain.from_iterable(self._planned_by_folder.get(one, ()) for one in folders):
            if _matches(self._resolved(path).parts, (*folder.parts, pattern.name)):
                yield path

    def _task(self, job: Job, source: Path, options: SolverOptions) -> Task:
        if "dataset" in type(options).model_fields and (picked := split_array_name(source))[1] is not None:
            source, options = picked[0], options.model_copy(update={"dataset": picked[1]})
        targets = tuple(task_targets(job, source, options))
        files: dict[str, Path | tuple[Path, ...]] = {}
        for key, value in options.file_options().items():
            setting = job.setting(key)
            if isinstance(value, Path):
                files[key] = setting.path(fill(str(value), source, options, setting))
            else:
                patterns = [fill(str(path), source, options, setting) for path in value]
                files[key] = tuple(self._sources(dataclasses.replace(setting, value=patterns)))
        options = options.model_copy(update=files) if files else options
        if source == STANDARD_STREAM and self._standard_input:
            return Task(self._standard_input, options, targets, piped=True)
        return Task(source, options, targets)

    def _register_reads(self, job: Job, task: Task) -> Task:
        after = set()
        for key, path in task.reads.items():
            setting = job.inputs if key == "input" and job.inputs else job.setting(key.split()[0])
            if (resolved := self._resolved(path)) in self._writers:
                after.add(self._writers[resolved])
            elif not (
                path.is_file()
                or is_partitioned_table(path)
                or (key == "input" and task.options.reads_folders and path.is_dir())
            ):
                hint = (
                    f"is a folder. Name its files, as in {path / '*'}"
                    if path.is_dir()
                    else "is not a regular file"
                )
                raise setting.error(f"{path} {hint if path.exists() else 'does not exist'}.")
            elif not os.access(path, os.R_OK):
                raise setting.error(f"{path} cannot be read: permission denied.")
            self._read.add(resolved)
        return dataclasses.replace(task, after=tuple(sorted(after)))

    def _register_writes(self, job: Job, task: Task) -> None:
        for target in task.targets:
            setting = job.setting("plot" if target.is_plot else "output")
            is_file = target.path != STANDARD_STREAM
            resolved = self._resolved(target.path) if is_file else STANDARD_STREAM
            if resolved in self._writers:
                other = [*self.tasks, task][self._writers[resolved]]
                raise setting.error(
                    f"{target.path if is_file else 'standard output'} would be written twice, for "
                    f"{other.input_name} and for {task.input_name}. Tell them apart in -o with {{stem}}, "
                    "{parent} or the name of a swept option."
                )
            if resolved in self._read:
                if (
                    resolved not in self._matched
                    or resolved == self._resolved(task.source)
                    or not was_written_by_sparsecli(target, task.options.command)
                ):
                    raise setting.error(f"{target.path} is also an input, and inputs are never overwritten.")
                self.matched_outputs.add(resolved)
            if is_file:
                check_replaceable(target, task.input_identity, setting)
                self._planned_by_folder[resolved.parent].append(target.path)
            self._writers[resolved] = len(self.tasks)
        self.tasks.append(task)

    def _without_own_outputs(self, tasks: list[Task]) -> list[Task]:
        """Drop each task whose input is what an earlier run of another of these tasks wrote."""
        sources = {self._resolved(task.source) for task in tasks}
        outputs: set[Path] = set()

        def checked(target: Target, task: Task) -> Target:
            resolved = self._resolved(target.path)
            if (
                resolved not in sources
                or resolved == self._resolved(task.source)
                or not target.path.is_file()
            ):
                return target
            is_ours = was_written_by_sparsecli(target, task.options.command)
            if not is_ours and shows_its_writer(target, task.options.command):
                return target
            # Any other file may be an input after all, so the task compares the bytes.
            outputs.add(resolved)
            return dataclasses.replace(target, may_be_input=not is_ours)

        tasks = [
            dataclasses.replace(task, targets=tuple(checked(target, task) for target in task.targets))
            for task in tasks
        ]
        kept = [task for task in tasks if self._resolved(task.source) not in outputs]
        if not kept:
            raise InputError("every input is also an output, and inputs are never overwritten.")
        return kept


def _matches(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """Whether a path that does not exist yet would be found by a glob."""
    if not parts or not pattern:
        return parts == pattern
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatch.fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
