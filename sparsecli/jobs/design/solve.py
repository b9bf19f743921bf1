"""From the training slices to a design, and its comparison with the usual masks."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import fft

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.core.progress import OrderedMap, Progress
from sparsecli.core.result import Datasets, Report
from sparsecli.formats.scans.opening import open_scan
from sparsecli.jobs.context import JobContext
from sparsecli.jobs.design.read import ScanOpener, TrainingSlices, gather
from sparsecli.jobs.design.report import summarise
from sparsecli.mri import sampling
from sparsecli.mri.design import (
    CENTRE_SHARE,
    COLUMNS,
    LineDesign,
    best_candidate,
    choose_lines,
    exchange_lines,
    training_columns,
)
from sparsecli.mri.frames import ScanPiece
from sparsecli.mri.pieces import PieceGroup, PieceResult, solve_group, thinned_piece
from sparsecli.mri.solver import ReconstructionSettings
from sparsecli.options.design import DesignOptions


def run(source: Path, options: DesignOptions, context: JobContext) -> Report:
    """Design from the scan in a file, and those of `--train`. A glob there may match the first again."""
    paths = {path.resolve(): path for path in (source, *options.train)}.values()
    scans = [functools.partial(open_scan, path, dataset=options.dataset, axes=options.axes) for path in paths]
    datasets, report = design_lines(scans, options, context.map, context.progress)
    context.writer.put_all(datasets)
    return report


def design_lines(
    scans: Sequence[ScanOpener], options: DesignOptions, map_pieces: OrderedMap, progress: Progress
) -> tuple[Datasets, Report]:
    """Options that name files are not read."""
    training = gather(scans)
    allowed, count = training.allowed, len(training.allowed)
    kept = round(count / options.acceleration)
    centre = sampling.centre_lines(count, kept, CENTRE_SHARE)
    _require_choice(training, centre, kept, options.acceleration)
    rule = sampling.quantile_lines(allowed, centre, kept)
    design, origin = _best_design(training, centre, rule, map_pieces, progress)

    masks = {
        "designed": np.isin(np.arange(count), design.order),
        "equispaced": sampling.equispaced_lines(allowed, centre, kept),
        "random": sampling.random_lines(allowed, centre, kept, np.random.default_rng(options.seed)),
        "quantile": rule,
    }
    answers, scores = _tried(training.test_slices or training.slices, list(masks.values()), map_pieces)
    psnr, hfen = scores.mean(axis=0).T
    shown = answers[len(scores) // 2 * len(masks) :][: len(masks)]

    # Lines are numbered as the first scan stores them, which is how `reconstruct --mask` reads them.
    centred = fft.ifftshift(np.arange(count)) if -1 in training.centring.axes else np.arange(count)
    datasets: Datasets = {
        "mask": (masks["designed"][centred], ("phase",)),
        "order": (np.argsort(centred)[design.order], ("step",)),
        "frequency": (design.order - count // 2, ("step",)),
        "gain": (design.gain, ("step",)),
        "pattern": (np.array(list(masks)), ("pattern",)),
        "pattern_mask": (np.array(list(masks.values()))[:, centred], ("pattern", "phase")),
        "psnr": (psnr, ("pattern",)),
        "hfen": (hfen, ("pattern",)),
        "example": (np.array([answer.result.magnitude for answer in shown]), ("pattern", "row", "column")),
        "example_reference": (shown[0].reference, ("row", "column")),
    }
    compared = dict(zip(masks, zip(psnr, hfen, strict=True), strict=True))
    return datasets, summarise(training, len(scans), design, origin, compared)


def _best_design(
    training: TrainingSlices, centre: Array, rule: Array, map_pieces: OrderedMap, progress: Progress
) -> tuple[LineDesign, str]:
    """The candidate under which the training slices are reconstructed best, and its name."""
    kept, lines_done = int(rule.sum()), itertools.count(1)

    def after_line() -> None:
        # The outer lines are chosen, exchanged, and put in order.
        progress(next(lines_done), 3 * (kept - int(centre.sum())))

    each = math.ceil(COLUMNS / len(training.slices))
    columns = [
        column
        for piece in training.slices
        for column in training_columns(piece.kspace(), piece.mask, piece.noise, centre, each)
    ]
    design = choose_lines(columns, training.allowed, centre, kept, after_line)
    candidates = {
        "quantile": rule,
        "sequential": np.isin(np.arange(len(rule)), design.order),
        "exchanged": exchange_lines(columns, training.allowed, centre, rule, after_line),
    }
    psnr = _tried(training.slices, list(candidates.values()), map_pieces)[1][..., 0]
    origin = list(candidates)[best_candidate(psnr, training.scans)]
    if origin != "sequential":
        design = choose_lines(columns, candidates[origin], centre, kept, after_line)
    return design, origin


def _tried(
    slices: Sequence[ScanPiece], masks: Sequence[Array], map_pieces: OrderedMap
) -> tuple[list[PieceResult], Array]:
    """Each slice reconstructed under each mask in turn, and the scores [slice, mask, (PSNR, HFEN)]."""
    trials = (PieceGroup([thinned_piece(piece, mask)], {0: 0}) for piece in slices for mask in masks)
    solve = functools.partial(solve_group, settings=ReconstructionSettings(), keep_maps=False)
    answers = [answer[0] for answer in map_pieces(solve, trials)]
    scores = [dataclasses.astuple(answer.scores.achieved) for answer in answers if answer.scores]
    return answers, np.reshape(scores, (len(slices), len(masks), 2))


def _require_choice(training: TrainingSlices, centre: Array, kept: int, acceleration: float) -> None:
    count, allowed = len(centre), training.allowed
    if kept <= centre.sum():
        raise InputError(
            f"R = {acceleration:g} keeps {kept} of {count} lines, and the centre alone takes "
            f"{sampling.MIN_CENTRE_LINES}. Give a lower --acceleration."
        )
    if kept >= allowed.sum():
        raise InputError(
            f"R = {acceleration:g} keeps {kept} lines, and the scans measured only {allowed.sum()}. "
            "Give a higher --acceleration."
        )
    if not allowed[centre].all():
        raise InputError(f"{training.slices[0].name}: the lines at the centre of k-space were not measured.")
