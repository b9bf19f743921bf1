"""What a completion says about itself."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import counted, listing
from sparsecli.core.pixels import pixel_type_of
from sparsecli.core.result import Report, Scalar
from sparsecli.formats.arrays.tensors import Mode, TensorFile
from sparsecli.jobs.complete.export import ListedCells
from sparsecli.jobs.complete.read import ObservedCells, is_dense
from sparsecli.options.complete import CompleteOptions
from sparsecli.tensor.cells import Cells
from sparsecli.tensor.completion import Completion
from sparsecli.tensor.holdout import HoldoutScores
from sparsecli.tensor.model import Factors
from sparsecli.tensor.settings import TensorSettings

SHOWN_COMPONENTS, SHOWN_LABELS = 8, 4
# A label is among a component's strongest from this share of the largest entry on.
STRONG = 0.4
_MODELS = {"cp": "CP", "tucker": "Tucker", "tt": "tensor train", "picture": "smooth tensor train"}
_SCALES = {"sqrt": "square roots", "log": "log(1 + value)"}


def summarise(
    tensor: TensorFile,
    observed: ObservedCells,
    options: CompleteOptions,
    settings: TensorSettings,
    completion: Completion,
    factors: Factors,
    scores: HoldoutScores | None,
    listed: ListedCells | None,
) -> Report:
    """The lines of the summary, the warnings and the metrics."""
    cells, fit = observed.cells, completion.fit
    sizes = " × ".join(
        f"{mode.length:,}" if mode.name == f"mode_{n}" else f"{mode.length:,} {mode.name}"
        for n, mode in enumerate(tensor.modes)
    )
    share = 100 * cells.count / cells.size
    read = [f"{sizes} ({tensor.format}); {counted(cells.count, 'cell')} observed, {share:.3g}% of all"]
    assumed = tensor.notes + observed.notes
    if settings.model == "picture" and not (tensor.is_picture or options.picture):
        assumed.append("It is a colour picture, as neighbouring cells are alike (--model cp).")
    if not is_dense(tensor) and listed is not None:
        assumed.append(
            f"It is too large to write whole. The result has {counted(len(listed.mean), 'cell')} (--predict)."
        )
    noise = fit.scale / fit.model.noise.precision**0.5
    metrics: dict[str, Scalar] = {
        "model": "tt" if settings.model == "picture" else settings.model,
        "picture": settings.model == "picture",
        "observed_cells": cells.count,
        "noise": noise,
        "elbo": fit.elbo[-1],
        "converged": fit.converged,
        "rank_limited": fit.crowded,
        "refined": completion.refined is not None,
        "value_name": tensor.value_name,
        "pixel_type": pixel_type_of(tensor.values),
    }
    if tensor.colour_channels and tensor.shape[2:] not in ((), (tensor.colour_channels,)):
        metrics["colour_channels"] = tensor.colour_channels
    learned = _learned(settings, completion, factors, noise)
    if scores:
        learned.append(
            f"on {counted(scores.cells, 'hidden cell')}: RMSE {scores.rmse:.4g}, "
            f"against {scores.mean_fill_rmse:.4g} for a fill with the means; "
            f"95% intervals cover {scores.coverage:.1%}"
        )
        metrics |= {"holdout_cells": scores.cells, "holdout_rmse": scores.rmse}
        metrics |= {"holdout_mean_fill_rmse": scores.mean_fill_rmse, "holdout_coverage_95": scores.coverage}
    warnings = observed.warnings + _warnings(tensor, cells, settings, completion)
    preview = [] if settings.model == "picture" else _components(tensor.modes, factors, settings.model)
    return Report(read, assumed, learned, warnings, preview, metrics)


def _learned(settings: TensorSettings, completion: Completion, factors: Factors, noise: float) -> list[str]:
    ranks = " × ".join(str(len(share)) for share in factors.shares)
    fixed = " (fixed)" if completion.fit.model.noise.fixed else ""
    model = ("non-negative " if settings.nonnegative else "") + _MODELS[settings.model]
    lines = [f"{model} of rank {ranks}{' (fixed)' if settings.rank else ''}; noise {noise:.3g}{fixed}"]
    if completion.transform != "none":
        gain = completion.transform_gain
        reason = (
            "" if gain is None else f", which cut the error on hidden cells by {gain:.0%} (--transform none)"
        )
        lines.append(f"the factors and the noise describe {_SCALES[completion.transform]}{reason}")
    if refined := completion.refined:
        averaged = f"averaged over {refined.fits} fits, and " if refined.fits > 1 else ""
        lines.append(f"the fill is {averaged}corrected from neighbouring cells (--refine)")
    return lines


def _warnings(
    tensor: TensorFile, cells: Cells, settings: TensorSettings, completion: Completion
) -> list[str]:
    fit, warnings = completion.fit, []
    for number, mode in enumerate(tensor.modes if settings.model != "picture" else ()):
        if len(unseen := np.flatnonzero(cells.counts(number) == 0)):
            labels = listing(map(mode.label, unseen.tolist()))
            warnings.append(
                f"No cell is observed for {mode.name} {labels}: the fill is the average, and std is wide."
            )
    if not all(fit.model.ranks):
        warnings.append("No component stands out from the noise, so missing cells are filled with 0.")
    if fit.crowded:
        remedy = (
            "Use --model cp" if settings.model == "tucker" and not settings.max_rank else "Raise --max-rank"
        )
        warnings.append(
            f"The rank reached its limit, {' × '.join(map(str, fit.start))}, and may be higher. {remedy}."
        )
    if not fit.converged:
        warnings.append(
            f"The fit had not converged after {len(fit.elbo):,} iterations. The rank may be too high."
        )
    return warnings


def _components(modes: list[Mode], factors: Factors, model: str) -> list[list[str]]:
    """A row for each of the strongest components, with its strongest labels in each mode."""
    if model == "cp":
        rows = [
            [
                str(r + 1),
                f"{share:.1%}",
                *(_strongest(m, f[:, r]) for m, f in zip(modes, factors.factors, strict=True)),
            ]
            for r, share in enumerate(factors.shares[0][:SHOWN_COMPONENTS])
        ]
        return [["component", "share", *(mode.name for mode in modes)], *rows] if rows else []
    # Tucker's components belong to one mode each, and a train's to the bond after it.
    rows = [
        [
            mode.name,
            str(r + 1),
            f"{share:.1%}",
            _strongest(mode, part[..., r] if part.ndim == 2 else _sizes(part, r)),
        ]
        for mode, part, shares in zip(modes, factors.factors, factors.shares, strict=False)
        for r, share in enumerate(shares[: max(1, SHOWN_COMPONENTS // len(factors.shares))])
    ]
    return [["mode", "component", "share", "strongest"], *rows] if rows else []


def _sizes(core: Array, index: int) -> Array:
    return np.asarray(np.linalg.norm(core[..., index], axis=0))


def _strongest(mode: Mode, column: Array) -> str:
    sizes = np.abs(column)
    strong = [
        at
        for at in np.argsort(-sizes, kind="stable")[: SHOWN_LABELS + 1]
        if sizes[at] >= STRONG * sizes.max()
    ]
    labels = ", ".join(f"{mode.label(at):.24}" for at in strong[:SHOWN_LABELS])
    return f"{labels}, …" if len(strong) > SHOWN_LABELS else labels
