"""Both networks on the test rows, and what the run says about itself."""

from sparsecli.core.errors import counted, listing
from sparsecli.core.result import Report, Scalar
from sparsecli.formats.arrays.examples import Examples
from sparsecli.formats.onnx.read import Imported
from sparsecli.jobs.prune.export import exported
from sparsecli.jobs.prune.read import PruningSetup
from sparsecli.network.evaluation import evaluate
from sparsecli.network.nodes import Nodes
from sparsecli.network.pruning import TOLERANCE, PrunedNetwork, PruningPlan

# Metric, heading and format.
_COLUMNS = (
    ("parameters", "parameters", ","),
    ("multiply_adds", "multiply-adds", ","),
    ("file_bytes", "file bytes", ","),
    ("accuracy", "accuracy", ".2%"),
    ("agreement", "agreement", ".2%"),
    ("calibration_error", "calibration error", ".2%"),
    ("r2", "R²", ".4f"),
    ("rmse", "RMSE", ".4g"),
    ("adversarial_accuracy", "under PGD-20", ".2%"),
    ("adversarial_agreement", "under PGD-20", ".2%"),
    ("adversarial_rmse", "under PGD-20", ".4g"),
)


def summarise(
    examples: Examples,
    imported: Imported | None,
    setting: PruningSetup,
    plan: PruningPlan,
    pruned: PrunedNetwork,
    file_bytes: int,
    dense_bytes: int | None,
) -> Report:
    """`dense_bytes` is the size of the network's own file, if it came from one."""
    dense, labelled, training_data = Nodes(pruned.dense), examples.y is not None, setting.training_data
    before = evaluate(
        dense, training_data, setting.test, setting.units, labelled=labelled, draws_winners=False
    )
    after = evaluate(
        pruned.nodes,
        training_data,
        setting.test,
        setting.units,
        labelled=labelled,
        draws_winners=bool(pruned.nodes.network.winners),
    )
    before["file_bytes"], after["file_bytes"] = dense_bytes or len(exported(setting, dense)), file_bytes
    columns = [column for column in _COLUMNS if column[0] in after]
    preview = [["", *(heading for _, heading, _ in columns)]]
    for name, values in ("dense", before), ("pruned", after):
        preview.append([name, *(format(values[key], spec) for key, _, spec in columns)])

    classes = setting.interface.classes
    kind = f"{len(classes):,} classes" if classes else counted(len(setting.test.targets), "target")
    counts = len(training_data.training), len(training_data.validation), len(setting.test)
    read = [
        f"{sum(counts):,} rows of {' × '.join(map(str, examples.x.shape[1:]))} inputs and {kind}: "
        f"{counts[0]:,} to train, {counts[1]:,} to validate and {counts[2]:,} to test"
    ]
    if imported:
        read.append(f"a network of {counted(len(pruned.dense.layers), 'layer')}")

    size = "multiply_adds" if plan.multiply_adds else "parameters"
    share = after[size] / max(before[size], 1)
    families = dict.fromkeys(source for source, _ in dense.ends)
    widths = [f"{pruned.nodes.widths[family]:,} of {dense.widths[family]:,}" for family in families]
    chosen = "" if plan.keep else ", chosen on the validation rows (--keep)"
    learned = [
        f"{share:.1%} of the {size.replace('_', '-')} stay under the {plan.prior} prior{chosen}",
        f"nodes kept, from the inputs on: {listing(widths, 24)}",
    ]
    kept_inputs = pruned.nodes.kept[0]
    if len(examples.features) == dense.widths[0] > len(kept_inputs):
        learned.append(f"inputs kept: {listing((examples.features[at] for at in kept_inputs), 12)}")
    if (drawn := after.get("stochastic_accuracy")) is not None:
        attacked = after.get("stochastic_adversarial_accuracy")
        under = "" if attacked is None else f", and {attacked:.2%} under PGD-20 with averaged gradients"
        learned.append(
            f"the export takes the larger unit as the winner; random winners score {drawn:.2%}{under}"
        )

    metrics: dict[str, Scalar] = {"task": "classify" if classes else "regress", "kept_share": share, **after}
    metrics |= {f"dense_{key}": value for key, value in before.items()}
    metrics |= {"test_rows": counts[2], "dense_epochs": plan.dense_epochs, "epochs": len(pruned.curve)}
    assumed = examples.notes + (imported.notes if imported else []) + setting.notes
    warnings = examples.warnings + _warnings(setting, plan, before, after, share)
    return Report(read, assumed, learned, warnings, preview, metrics)


def _warnings(
    setting: PruningSetup, plan: PruningPlan, before: dict[str, float], after: dict[str, float], share: float
) -> list[str]:
    score = next(key for key in ("accuracy", "agreement", "r2") if key in after)
    targets, warnings = setting.test.targets, []
    guessing = float(targets.mean(axis=1).max()) if score == "accuracy" else 0.0
    if before[score] <= guessing:
        remedy = (
            "Look at the targets."
            if plan.dense_epochs
            else "Are the inputs in the units and order that it knows?"
        )
        warnings.append(f"The dense network does no better than a constant guess. {remedy}")
    if not plan.keep and share >= 1:
        warnings.append("Every cut lost more than a point, so nothing was removed. --keep sets a size.")
    elif not plan.keep and (lost := before[score] - after[score]) > TOLERANCE:
        warnings.append(
            f"On the {len(setting.test):,} test rows, pruning lost {100 * lost:.1f} points, more than on the "
            "validation rows. A larger --keep may lose less."
        )
    return warnings
