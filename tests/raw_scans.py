"""Scans in the forms that scanners give them, for tests and benchmarks: ISMRMRD files, spokes and spirals."""

from pathlib import Path

import h5py
import numpy as np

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
