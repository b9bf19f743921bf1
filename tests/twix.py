"""Writing Siemens raw files, with the layouts that twixtools declares."""

import struct
from pathlib import Path

import numpy as np
from twixtools import hdr_def, mdh_def

PATIENT = "Confidential^Name"
AXIAL = (0.5**0.5, 0, 0, 0.5**0.5)


def protocol(base: int, lines: int, fields: tuple[float, float, float], **more) -> dict:
    """The entries for a readout that is twice oversampled. In `more`, two underscores stand for a dot."""
    slab = dict(zip(("dReadoutFOV", "dPhaseFOV", "dThickness"), fields, strict=True))
    return {
        "sKSpace.lBaseResolution": base,
        "sKSpace.lPhaseEncodingLines": lines,
        "sRXSPEC.alDwellTime[0]": 10_000,
        **{f"sSliceArray.asSlice[0].{name}": value for name, value in slab.items()},
        **{name.replace("__", "."): value for name, value in more.items()},
    }


def lines_of(kspace: np.ndarray, **fields) -> list[dict]:
    """A readout for each line of k-space [coil, readout, phase] that is not zero."""
    measured = np.flatnonzero(kspace.any(axis=(0, 1)))
    return [{"data": kspace[..., n], "Lin": n, "CenterLin": kspace.shape[2] // 2, **fields} for n in measured]


def write_twix(path: str, *measurements: tuple[dict, list[dict]], is_vb: bool = False) -> str:
    """Each measurement is a protocol, and readouts with `data`, any `flags`, and fields of their header."""
    bodies = [_measurement(entries, readouts, is_vb) for entries, readouts in measurements]
    table = np.zeros(1, hdr_def.MultiRaidFileHeader)
    table["hdr"]["count_"] = len(bodies)
    for number, body in enumerate(bodies):
        offset = 10_240 + sum(map(len, bodies[:number]))
        table["entry"][0, number] = (number, number, offset, len(body), PATIENT.encode(), b"scan")
    Path(path).write_bytes(b"".join([b"" if is_vb else table.tobytes().ljust(10_240, b"\0"), *bodies]))
    return path


def _measurement(entries: dict, readouts: list[dict], is_vb: bool) -> bytes:
    listed = "".join(f"{name} = {value}\n" for name, value in entries.items())
    buffers = {
        "Config": f'<ParamString."tPatientName"> {{ "{PATIENT}" }}'.ljust(10_000),
        "MeasYaps": f"### ASCCONV BEGIN ###\n{listed}\n### ASCCONV END ###",
    }
    text = b"".join(
        name.encode() + b"\0" + struct.pack("<I", len(body)) + body.encode() for name, body in buffers.items()
    )
    closing = {"data": np.zeros((1, 16)), "flags": ["ACQEND"]}
    blocks = [_block(readout, is_vb) for readout in (*readouts, closing)]
    return b"".join([struct.pack("<II", 8 + len(text), len(buffers)), text, *blocks])


def _block(readout: dict, is_vb: bool) -> bytes:
    fields = dict(readout)
    data, head = (
        fields.pop("data").astype("<c8"),
        np.zeros(1, mdh_def.VB17_header if is_vb else mdh_def.Scan_header),
    )
    head["EvalInfoMask"] = sum(1 << mdh_def.mask_dict[name] for name in fields.pop("flags", ()))
    head["SliceData"] = (tuple(fields.pop("position", (0, 0, 0))), fields.pop("quaternion", AXIAL))
    defaults = {
        "MeasUID": 7,
        "UsedChannels": len(data),
        "SamplesInScan": data.shape[1],
        "CenterCol": data.shape[1] // 2,
    }
    for name, value in (defaults | fields).items():
        (head if name in head.dtype.names else head["Counter"])[name] = value
    channels = b"".join((head.tobytes() if is_vb else bytes(32)) + coil.tobytes() for coil in data)
    return channels if is_vb else head.tobytes() + channels
