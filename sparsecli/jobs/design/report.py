"""The closing summary of a design."""

import numpy as np

from sparsecli.core.errors import counted
from sparsecli.core.result import Report, Scalar
from sparsecli.jobs.design.read import TEST_ONE_IN, TrainingSlices
from sparsecli.mri.design import LineDesign

# A usual mask must lead by this many dB for a warning. Less is within the scatter from slice to slice.
NOTABLE_LEAD = 0.2
_LABELS = {"random": "variable density, random", "quantile": "variable density, equal quantiles"}
_ORIGINS = {
    "sequential": "the lines were chosen one by one, each for its information",
    "exchanged": "the lines started at equal quantiles, and were moved to lower the expected error",
    "quantile": "the lines are at equal quantiles: no learned mask beat those on every training scan",
}


def summarise(
    training: TrainingSlices,
    scans: int,
    design: LineDesign,
    origin: str,
    scores: dict[str, tuple[float, float]],
) -> Report:
    """`origin` names the candidate that became the design, and `scores` holds each mask's PSNR and HFEN."""
    count, kept, centre = len(training.allowed), len(design.order), int(np.isnan(design.gain).sum())
    metrics: dict[str, Scalar] = {
        "origin": origin,
        "lines": kept,
        "centre_lines": centre,
        "acceleration": count / kept,
        "training_slices": len(training.slices),
        "test_slices": len(training.test_slices),
    }
    for name, (psnr, hfen) in scores.items():
        prefix = "" if name == "designed" else f"{name}_"
        metrics |= {f"{prefix}psnr": psnr, f"{prefix}hfen": hfen}
    read = [
        *training.read,
        f"trained on {len(training.slices)} of {counted(training.available, 'slice')} "
        f"in {counted(scans, 'scan')}",
    ]
    if training.test_slices:
        where = f"on {counted(len(training.test_slices), 'slice')} kept out of training"
    else:
        where = f"on the training data, which favours the design; {TEST_ONE_IN} slices or more give a test"
    learned = [
        f"{kept} of {count} lines (R = {count / kept:.1f}), of which {centre} are the centre",
        _ORIGINS[origin],
        f"masks compared {where}",
    ]
    warnings, best = [], max(scores, key=lambda name: scores[name][0])
    if (lead := scores[best][0] - scores["designed"][0]) > NOTABLE_LEAD:
        warnings.append(f"The {best} mask scores {lead:.1f} dB more than the design. It is in pattern_mask.")
    rows = [[_LABELS.get(name, name), f"{psnr:.2f}", f"{hfen:.3f}"] for name, (psnr, hfen) in scores.items()]
    return Report(read, training.assumed, learned, warnings, [["mask", "PSNR, dB", "HFEN"], *rows], metrics)
