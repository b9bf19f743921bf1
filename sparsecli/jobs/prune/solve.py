"""Read the data and the network, prune, and write the result."""

import dataclasses
import math
from pathlib import Path

from sparsecli.core.errors import InputError, counted
from sparsecli.core.progress import Progress
from sparsecli.core.result import Datasets, Report
from sparsecli.formats.arrays.examples import Examples
from sparsecli.formats.onnx.checks import check_export, check_input_type, check_reading
from sparsecli.formats.onnx.file import load_model
from sparsecli.formats.onnx.read import read_network
from sparsecli.formats.results.checkpoints import CheckpointFolder
from sparsecli.jobs.context import JobContext
from sparsecli.jobs.prune.export import datasets, exported
from sparsecli.jobs.prune.read import PruningSetup, prepare, read_examples
from sparsecli.jobs.prune.report import summarise
from sparsecli.network.nodes import count_size
from sparsecli.network.pruning import PruningPlan, default_epochs, prune, smallest_size
from sparsecli.network.training import Checkpoints
from sparsecli.options.prune import PruneOptions

# By default, pruning has this multiple of dense training's epochs, and each step of a search the second.
PRUNING_EPOCHS, SEARCH_EPOCHS = 2.0, 0.5
# The steps of a search that the progress bar expects.
USUAL_SEARCH_STEPS = 8


def run(source: Path, options: PruneOptions, context: JobContext) -> Report:
    """Prune on the data in a file."""
    examples = read_examples(source, options)
    checkpoints = CheckpointFolder(context.checkpoints())
    arrays, report = prune_examples(examples, options, context.progress, checkpoints)
    context.writer.put_all(arrays)
    if checkpoints.resumed_epochs:
        report.read.append(
            f"a checkpoint of {counted(checkpoints.resumed_epochs, 'epoch')}, and went on from there"
        )
    return report


def prune_examples(
    examples: Examples, options: PruneOptions, progress: Progress, checkpoints: Checkpoints | None = None
) -> tuple[Datasets, Report]:
    """The result's datasets, and their summary."""
    imported, dense_bytes, name = None, None, str(options.network)
    if options.network is not None:
        model = load_model(options.network)
        imported, dense_bytes = read_network(model, name, examples.x.shape[1:]), model.ByteSize()
        check_input_type(examples.x, imported.interface.input_type, name)
    setting = prepare(examples, imported, options)
    plan = make_plan(setting, options)
    unchecked = check_reading(imported, setting.sample, name) if imported else None
    stages = len(plan.tries(len(setting.training_data.training))) * (1 if plan.keep else USUAL_SEARCH_STEPS)
    done, expected = 0, plan.dense_epochs + stages * plan.epochs

    def after_epoch(epochs: int) -> None:
        nonlocal done
        done += epochs
        progress(done, max(expected, done + (not plan.keep)))

    training_data = dataclasses.replace(
        setting.training_data, checkpoints=checkpoints, after_epoch=after_epoch
    )
    pruned = prune(setting.network, training_data, plan)
    file = exported(setting, pruned.nodes)
    checked = check_export(
        file,
        pruned.nodes,
        setting.sample,
        interface=setting.interface,
        units=setting.units,
        squashing=setting.squashing,
    )
    report = summarise(examples, imported, setting, plan, pruned, len(file), dense_bytes)
    report.learned.append(checked)
    if unchecked:
        report.warnings.append(unchecked)
    elif imported:
        report.read.append(f"its reading was checked in onnxruntime on {len(setting.sample):,} rows")
    return datasets(setting, plan, pruned, file, examples.features), report


def make_plan(setting: PruningSetup, options: PruneOptions) -> PruningPlan:
    """The epochs that the options leave open, after checking that the budget can be met."""
    usual = default_epochs(len(setting.training_data.training))
    dense_epochs = 0 if options.network else options.epochs or usual
    epochs = options.epochs or math.ceil(usual * (PRUNING_EPOCHS if options.keep else SEARCH_EPOCHS))
    plan = PruningPlan(options.prior, options.keep, options.budget == "multiply-adds", dense_epochs, epochs)
    least = smallest_size(setting.network, plan) / max(count_size(setting.network)[plan.multiply_adds], 1)
    if options.keep and options.keep < min(least, 1):
        raise InputError(
            f"--keep {options.keep:g} is too little: the smallest such network keeps {least:.3g}."
        )
    return plan
