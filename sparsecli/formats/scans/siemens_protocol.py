"""The matrices and fields of view in a Siemens protocol. Nothing about the patient is read."""

from typing import Any

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError
from sparsecli.formats.faults import damaged
from sparsecli.formats.scans.acquisitions import STEPS, kept_samples
from sparsecli.formats.scans.description import ScanDescription, Space
from sparsecli.formats.scans.scan import SIEMENS

_TRAJECTORIES = {2: "radial", 4: "spiral", 8: "BLADE"}
# The values of sPat.ucRefScanMode whose reference lines are a scan of their own.
_SEPARATE_REFERENCES = (0x4, 0x8, 0x100, 0x200)
# The share of white noise's power that the receiver's filter passes.
_NOISE_BANDWIDTH = 0.793
_SLICE = ("MeasYaps", "sSliceArray", "asSlice", 0)
_KSPACE = ("MeasYaps", "sKSpace")


def dwell_time(protocol: dict[str, Any]) -> float:
    """In microseconds; 0 if the protocol does not say."""
    return _number(protocol, "MeasYaps", "sRXSPEC", "alDwellTime", 0) / 1000


def describe(
    protocol: dict[str, Any], imaging: Array, centres: tuple[int, int], source: str
) -> ScanDescription:
    """The protocol in ISMRMRD's terms. `imaging` is the index of the readouts that it should describe."""
    if _number(protocol, "MeasYaps", "sSliceAcceleration", "lMultiBandFactor") > 1:
        raise InputError(
            f"{source} excites several slices at once (lMultiBandFactor), which is not supported."
        )
    names = "lBaseResolution", "lPhaseEncodingLines", "lPartitions", "lImagesPerSlab"
    base, lines, partitions, slices = (round(_number(protocol, *_KSPACE, name)) for name in names)
    fields = [_number(protocol, *_SLICE, name) for name in ("dReadoutFOV", "dPhaseFOV", "dThickness")]
    if not (base and lines and fields[0] and fields[1]):
        raise damaged(source, "Siemens raw file", "its protocol has no matrix or no field of view")
    oversampling = [
        _number(protocol, "Meas", "flReadoutOSFactor") or 2,
        1 + _number(protocol, *_KSPACE, "dPhaseOversamplingForDialog"),
        1 + _number(protocol, *_KSPACE, "dSliceOversamplingForDialog"),
    ]
    trajectory = _TRAJECTORIES.get(round(_number(protocol, *_KSPACE, "ucTrajectory")), "cartesian")
    if not imaging[STEPS[1]].any():
        partitions = slices = oversampling[2] = 1
    encoded = [round(base * oversampling[0]), lines, max(partitions, 1)]
    image = [base, max(round(base * fields[1] / fields[0]), 1), max(slices, 1)]
    # Pulseq plays any sequence under whatever protocol was open.
    is_foreign = "pulseq" in str(_entry(protocol, "MeasYaps", "tSequenceFileName")).lower() or (
        trajectory == "cartesian" and kept_samples(imaging).max() > encoded[0]
    )
    return ScanDescription(
        SIEMENS,
        _space(encoded, [field * factor for field, factor in zip(fields, oversampling, strict=True)]),
        _space(image, fields),
        centres,
        trajectory=trajectory,
        noise_bandwidth=_NOISE_BANDWIDTH,
        has_separate_calibration=_number(protocol, "MeasYaps", "sPat", "ucRefScanMode")
        in _SEPARATE_REFERENCES,
        is_mirrored=True,
        is_from_counters=bool(is_foreign),
    )


def _space(matrix: list[int], fields: list[float]) -> Space:
    return Space(tuple(matrix), tuple(field / length for field, length in zip(fields, matrix, strict=True)))


def _entry(protocol: Any, *path: str | int) -> Any:
    try:
        for step in path:
            protocol = protocol[step]
    except (LookupError, TypeError):
        return None
    return protocol


def _number(protocol: dict[str, Any], *path: str | int) -> float:
    """A protocol leaves out whatever is 0."""
    value = _entry(protocol, *path)
    return float(value) if isinstance(value, int | float) and 0 < value < 2**31 else 0.0
