"""Options of `sparsecli restore`."""

from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from sparsecli.options.base import SolverOptions, flag
from sparsecli.options.kinds import PriorName


class RestoreOptions(SolverOptions):
    """Denoise, deblur, inpaint or enlarge a picture, with a prior learned from the picture itself.

    Without a flag it denoises, or fills the pixels that are NaN. The noise is learned too.
    """

    command = "restore"
    input_name = "IMAGE"
    input_help = (
        "A grey or colour picture or stack: PNG, JPEG, TIFF, or an array in .npy, .npz, MATLAB or HDF5."
    )
    exports = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".npy")
    examples = (
        "sparsecli restore noisy.png -o clean.png --plot before-after.png",
        "sparsecli restore cells.ome.tif -o denoised.ome.tif",
        "sparsecli restore shaken.jpg --blur blind -o sharp.png",
        "sparsecli restore scratched.tif --mask intact.png -o mended.tif",
        "sparsecli restore burst1.png --frame 'burst*.png' --upscale 2 -o large.png",
    )

    blur: Literal["blind"] | Path | None = flag(
        None,
        "Undo this blur, a small picture or array; or with blind, find it.",
        metavar="FILE|blind",
        panel="Task",
    )
    blur_size: int = flag(15, "The longest blur that blind looks for, in pixels.", panel="Task", ge=3, le=45)
    mask: Path | None = flag(
        None, "Fill the pixels where this picture or array is black or false.", panel="Task"
    )
    upscale: int = flag(1, "Make each side this many times as long.", panel="Task", ge=1, le=8)
    frame: tuple[Path, ...] = flag(
        (), "A further, shifted picture of the same scene, or a glob.", panel="Task"
    )
    dataset: str | None = flag(
        None, "The dataset or variable that holds the picture.", metavar="NAME", panel="Task"
    )

    prior: Literal["mixture", "dictionary", PriorName] = flag(
        "mixture",
        "Learned on patches: mixture or dictionary. Faster, on Haar wavelets: student-t, normal-jeffreys, "
        "laplace, generalised-hyperbolic or horseshoe.",
        metavar="NAME",
    )
    inference: Literal["map", "variational"] = flag(
        "map",
        "variational gives the posterior mean and its own std under a Haar prior, student-t unless --prior "
        "names another. It learns the noise and the prior's scale from a bound on the evidence.",
    )
    noise: float | None = flag(None, "Fix the noise's standard deviation, in the picture's own values.", gt=0)
    noise_model: Literal["auto", "white"] = flag(
        "auto",
        "With auto, the noise may grow with brightness, and be shared by neighbours and channels. "
        "With white, or with --noise, it is even and independent.",
    )
    uncertainty: bool = flag(False, "Give each pixel a standard deviation.", panel="Output")
    reference: Path | None = flag(None, "Score against this picture.", panel="Output")

    @model_validator(mode="after")
    def _tasks_go_together(self) -> Self:
        if self.blur == "blind" and (self.upscale > 1 or self.frame):
            raise ValueError("blind finds the blur of one frame at its own size. Deblur first, then upscale.")
        if self.inference == "variational" and self.prior == "dictionary":
            raise ValueError("variational inference needs a prior on Haar wavelets, such as student-t.")
        return self

    @property
    def chosen_prior(self) -> str:
        """The patch mixture is no scale mixture, so it has no variational bound."""
        return "student-t" if (self.inference, self.prior) == ("variational", "mixture") else self.prior

    def memory_per_worker(self, input_bytes: int) -> int:
        # A worker holds one tile, and the first also the picture, which is much larger than its file.
        return 700_000_000 + 100 * input_bytes
