"""Scans in the forms that scanners give them, for tests and benchmarks: ISMRMRD files, shots and volumes."""

from pathlib import Path

import h5py
import numpy as np
from scipy import fft, ndimage

_COUNTERS = ("kspace_encode_step_1", "kspace_encode_step_2", "average", "slice", "contrast", "phase")
_IDX = np.dtype([*((name, "u2") for name in (*_COUNTERS, "repetition", "set", "segment")), ("user", "u2", 8)])
_HEAD = np.dtype(
    [
        ("version", "u2"),
        ("flags", "u8"),
        *((name, "u4") for name in ("measurement_uid", "scan_counter", "acquisition_time_stamp")),
        ("physiology_time_stamp", "u4", 3),
        *((name, "u2") for name in ("number_of_samples", "available_channels", "active_channels")),
        ("channel_mask", "u8", 16),
        *((name, "u2") for name in ("discard_pre", "discard_post", "center_sample", "encoding_space_ref")),
        ("trajectory_dimensions", "u2"),
        ("sample_time_us", "f4"),
        *((name, "f4", 3) for name in ("position", "read_dir", "phase_dir", "slice_dir")),
        ("patient_table_position", "f4", 3),
        ("idx", _IDX),
        ("user_int", "i4", 8),
        ("user_float", "f4", 8),
    ]
)
_ACQUISITION = np.dtype([("head", _HEAD), ("traj", h5py.vlen_dtype("f4")), ("data", h5py.vlen_dtype("f4"))])


def header(encoded, image=None, *, voxel=(1, 1, 4), pixel=None, lines=None, trajectory="cartesian", more=""):
    """The XML for matrices [x, y(, z)]. `lines` is (center, maximum), and `pixel` the encoded voxel."""

    def space(name, matrix, spacing):
        matrix = (*matrix, 1)[:3]
        sizes, fields = (
            "".join(f"<{axis}>{value}</{axis}>" for axis, value in zip("xyz", values, strict=True))
            for values in (matrix, np.multiply(matrix, spacing))
        )
        return f"<{name}><matrixSize>{sizes}</matrixSize><fieldOfView_mm>{fields}</fieldOfView_mm></{name}>"

    centre, last = lines or (encoded[1] // 2, encoded[1] - 1)
    limits = f"<minimum>0</minimum><maximum>{last}</maximum><center>{centre}</center>"
    return (
        '<?xml version="1.0"?><ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD"><encoding>'
        f"{space('encodedSpace', encoded, pixel or voxel)}{space('reconSpace', image or encoded, voxel)}"
        f"<encodingLimits><kspace_encoding_step_1>{limits}</kspace_encoding_step_1></encodingLimits>"
        f"<trajectory>{trajectory}</trajectory>{more}</encoding></ismrmrdHeader>"
    )


def readouts(kspace: np.ndarray, **fields) -> list[dict]:
    """An acquisition for each line of k-space [coil, readout, phase] that is not zero."""
    lines = np.flatnonzero(kspace.any(axis=(0, 1)))
    return [{"data": kspace[..., line], "kspace_encode_step_1": line, **fields} for line in lines]


def write_ismrmrd(path: Path | str, xml: str, acquisitions: list[dict]) -> Path | str:
    """Each acquisition has `data` [coil, sample], and perhaps `traj`, a `flag` and fields of its header."""
    table = np.zeros(len(acquisitions), _ACQUISITION)
    heads = table["head"]
    for row, acquisition in enumerate(acquisitions):
        fields = dict(acquisition)
        data, points = fields.pop("data"), np.asarray(fields.pop("traj", np.zeros((0, 0))), np.float32)
        table["data"][row] = np.ascontiguousarray(data, np.complex64).view(np.float32).ravel()
        table["traj"][row] = points.ravel()
        defaults = {
            "flags": 1 << fields.pop("flag") >> 1 if "flag" in fields else 0,
            "scan_counter": row,
            "active_channels": len(data),
            "number_of_samples": data.shape[1],
            "center_sample": data.shape[1] // 2,
            "trajectory_dimensions": points.shape[1],
        }
        for name, value in (defaults | fields).items():
            (heads["idx"] if name in _IDX.names else heads)[name][row] = value
    with h5py.File(path, "w") as file:
        file.create_dataset("dataset/xml", data=[xml], dtype=h5py.string_dtype("ascii"))
        file.create_dataset("dataset/data", data=table, chunks=(1,), maxshape=(None,))
    return path


def golden_spokes(spokes: int, samples: int) -> np.ndarray:
    """Positions [spoke, sample, 2] in cycles per pixel, each spoke 111.246° on from the last."""
    angles = np.deg2rad(111.246) * np.arange(spokes)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    return (np.arange(samples) / samples - 0.5)[:, None] * directions[:, None]


def spiral_arms(arms: int, samples: int, turns: float) -> np.ndarray:
    """Spirals [arm, sample, 2] in cycles per pixel, whose turns are closest at the centre."""
    along = np.linspace(0, 1, samples)
    points = along**2 / 2 * np.exp(2j * np.pi * (turns * along + np.arange(arms)[:, None] / arms))
    return np.stack([points.real, points.imag], axis=-1)


def sample_at(coil_images: np.ndarray, trajectory: np.ndarray) -> np.ndarray:
    """K-space [coil, shot, sample] by the Fourier sum itself, on the scale of an orthonormal FFT."""
    rows, columns = (np.arange(length) - length // 2 for length in coil_images.shape[1:])
    shots = []
    for shot in trajectory:
        down, across = (
            np.exp(-2j * np.pi * np.outer(k, x)) for k, x in zip(shot.T, (rows, columns), strict=True)
        )
        shots.append(((down @ coil_images) * across).sum(axis=-1))
    return (np.stack(shots, axis=1) / np.sqrt(coil_images[0].size)).astype(np.complex64)


def sphere_spokes(spokes: int, samples: int) -> np.ndarray:
    """Positions [spoke, sample, 3] in cycles per pixel, in the order of the two golden means."""
    heights, angles = np.arange(spokes) * 0.465571 % 1, 2 * np.pi * 0.682328 * np.arange(spokes)
    ring = np.sqrt(1 - heights**2)
    directions = np.stack([ring * np.cos(angles), ring * np.sin(angles), heights], axis=-1)
    return (np.arange(samples) / samples - 0.5)[:, None] * directions[:, None]


def stacked(plane: np.ndarray, partitions: int, turn: float = 0.0) -> np.ndarray:
    """A plane's shots in every partition [shot, sample, 3], each turned `turn` degrees past the last."""
    steps = np.arange(partitions)[:, None, None]
    turned = plane @ [1, 1j] * np.exp(1j * np.deg2rad(turn) * steps)
    depths = np.broadcast_to((steps - partitions // 2) / partitions, turned.shape)
    return np.stack([turned.real, turned.imag, depths], axis=-1).reshape(-1, plane.shape[1], 3)


def head_volume(shape: tuple[int, int, int], coils: int, seed: int = 0) -> np.ndarray:
    """Coil images [coil, readout, phase, slice] of a scalp, a folded cortex, ventricles and texture."""
    generator = np.random.default_rng(seed)
    fine = tuple(2 * length for length in shape)
    axes = np.meshgrid(*(np.linspace(-1, 1, n, endpoint=False) for n in fine), indexing="ij", sparse=True)

    def field(width):
        values = ndimage.gaussian_filter(generator.normal(size=fine), width * np.array(fine), mode="wrap")
        return values / values.std()

    def ellipsoid(centre, radii):
        return np.sqrt(sum(((x - c) / r) ** 2 for x, c, r in zip(axes, centre, radii, strict=True)))

    radius = ellipsoid((0, 0, 0), (0.9, 0.8, 0.85))
    folds = np.abs(field(0.025)) + 5 * np.clip(0.6 - radius, 0, None)
    head = np.select(
        [radius > 1, radius > 0.93, radius > 0.85, folds < 0.14, folds < 0.6], [0, 0.9, 0.1, 0.18, 0.45], 0.68
    )
    for side in (-0.1, 0.1):
        head[ellipsoid((-0.05, side, 0.05), (0.25, 0.06, 0.12)) < 1] = 0.15
    head = head * (1 + 0.04 * field(0.005) + 0.05 * field(0.03)) * np.exp(0.5j * field(0.12))
    # Fewer frequencies make the edges ring, as real ones do.
    kept = tuple(slice(n - n // 2, 2 * n - n // 2) for n in shape)
    head = fft.ifftn(fft.ifftshift(fft.fftshift(fft.fftn(head))[kept])) / 8
    x, y, z = (axis[::2, ::2, ::2] for axis in axes)
    images = []
    for coil, angle in enumerate(2 * np.pi * np.arange(coils) / coils):
        offset = x - 1.2 * np.cos(angle) + 1j * (y - 1.2 * np.sin(angle))
        images.append(head * offset / (np.abs(offset) ** 2 + (z - 0.5 * (-1) ** coil) ** 2 + 0.2) ** 1.5)
    return (images / np.quantile(np.linalg.norm(images, axis=0), 0.99)).astype(np.complex64)
