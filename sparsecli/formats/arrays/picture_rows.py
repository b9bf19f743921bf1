"""A folder of pictures as the rows that a network reads. Each is decoded when it is needed."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, counted, listing
from sparsecli.core.rows import LazyRows
from sparsecli.formats.arrays.examples import MIN_ROWS, Examples
from sparsecli.formats.pictures.files import PICTURE_ENDINGS, read_picture

NORMALISATIONS = {
    "unit": ((0.0,), (1.0,)),
    "bytes": ((0.0,), (1 / 255,)),
    "symmetric": ((0.5,), (0.5,)),
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
}
"""The mean and standard deviation of each channel, for values from 0 to 1."""
_TEST_FOLDERS = ("test", "val", "valid", "validation")
_CHANNELS = (1, 3)


@dataclass(frozen=True)
class PictureFolder:
    """Its training pictures, and then its test pictures."""

    path: Path
    files: list[Path]
    labels: Array | None
    training: int
    shape: tuple[int, int, int]
    """Channels, height and width."""
    has_channels_last: bool
    warnings: list[str]

    @classmethod
    def of(cls, path: Path, lengths: list[int], size: tuple[int, ...]) -> "PictureFolder":
        """`lengths` are those of a row of the network's input, with 0 where they are free."""
        test = next((path / name for name in _TEST_FOLDERS if (path / name).is_dir()), None)
        roots = [path / "train", *filter(None, [test])] if (path / "train").is_dir() else [path]
        found = [
            [file.relative_to(root) for file in sorted(root.rglob("*")) if file.is_file()] for root in roots
        ]
        found = [
            [name for name in names if not any(part.startswith(".") for part in name.parts)]
            for names in found
        ]
        others = [name for names in found for name in names if name.suffix.lower() not in PICTURE_ENDINGS]
        found = [[name for name in names if name.suffix.lower() in PICTURE_ENDINGS] for names in found]
        if len(found[0]) < MIN_ROWS:
            raise InputError(
                f"the folder {roots[0]} has {counted(len(found[0]), 'PNG, JPEG or TIFF picture')}; pruning "
                f"needs at least {MIN_ROWS}."
            )
        names = [name for own in found for name in own]
        if (loose := [name for name in names if len(name.parts) == 1]) and len(loose) < len(names):
            raise InputError(
                f"{path} has pictures in class folders, and others outside them: {listing(loose)}."
            )
        labels = np.array([name.parts[0] for name in names])
        files = [root / name for root, own in zip(roots, found, strict=True) for name in own]
        warnings = (
            [f"Skipped {counted(len(others), 'file')} of other kinds: {listing(others)}."] if others else []
        )
        has_labels = not loose and len(set(labels)) > 1
        return cls(
            path,
            files,
            labels if has_labels else None,
            len(found[0]),
            *_layout(files[0], lengths, size),
            warnings,
        )

    def examples(self, mean: tuple[float, ...], std: tuple[float, ...], notes: list[str]) -> Examples:
        """With each value from 0 to 1 turned into (value − mean)/std."""
        channels, height, width = self.shape
        if not {len(mean), len(std)} <= {1, channels}:
            raise InputError(
                f"The pictures are read with {counted(channels, 'channel')}, so give that many means "
                "and deviations, or one."
            )
        read = functools.partial(
            self._read, np.float32(255) * np.array(mean, np.float32), (255 * np.array(std)).astype(np.float32)
        )
        rows = [LazyRows(read, part) for part in np.split(np.arange(len(self.files)), [self.training])]
        labels = [None, None] if self.labels is None else np.split(self.labels, [self.training])
        x_test, y_test = (rows[1], labels[1]) if len(rows[1]) else (None, None)
        note = (
            f"Pictures are scaled to cover {height} × {width}, cropped to that, and read as "
            f"{'RGB' if channels == 3 else 'grey'}."
        )
        return Examples(rows[0], labels[0], x_test, y_test, notes=[note, *notes], warnings=self.warnings)

    def _read(self, mean: Array, std: Array, numbers: Array) -> Array:
        rows = (np.stack([self._fitted(self.files[number]) for number in numbers]) - mean) / std
        return np.ascontiguousarray(rows if self.has_channels_last else np.moveaxis(rows, -1, 1), np.float32)

    def _fitted(self, path: Path) -> Array:
        from PIL import Image, ImageOps

        picture, (channels, height, width) = read_picture(path), self.shape
        pixels = np.atleast_3d(picture.pixels)[..., : picture.colour_channels or 1]
        if pixels.dtype != np.uint8:
            peak = np.iinfo(pixels.dtype).max if pixels.dtype.kind in "iu" else 1
            pixels = np.rint(255 * np.clip(np.nan_to_num(pixels / peak), 0, 1)).astype(np.uint8)
        image = Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0]).convert(
            "RGB" if channels == 3 else "L"
        )
        return np.atleast_3d(np.asarray(ImageOps.fit(image, (width, height), Image.Resampling.BILINEAR)))


def _layout(first: Path, lengths: list[int], size: tuple[int, ...]) -> tuple[tuple[int, int, int], bool]:
    pixels = read_picture(first)
    is_last = len(lengths) == 3 and lengths[2] in _CHANNELS and lengths[0] not in _CHANNELS
    channels, *sides = [lengths[2], *lengths[:2]] if is_last else lengths if len(lengths) == 3 else [0, 0, 0]
    if channels not in (0, *_CHANNELS):
        raise InputError(f"The network takes {channels} channels, and pictures give 1 or 3.")
    if len(lengths) == 3 and not (all(sides) or size):
        raise InputError(
            "The network takes pictures of any size. Give the one that it knows, as in --size 224."
        )
    height, width = (size * 2)[:2] if size else sides if all(sides) else pixels.pixels.shape[:2]
    return (channels or pixels.colour_channels or 1, height, width), is_last
