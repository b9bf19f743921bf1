"""Magnitude images as one Enhanced MR series in DICOM (PS3.3, A.36.2), marked as derived and for research.

It is written from a result, which holds nothing about the patient. Identifiers come from hashes, and dates
are placeholders, so the same result gives the same bytes.
"""

import math
import struct
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.errors import InputError, import_extra
from sparsecli.core.result import Result

_MAX_VALUE, _MAX_BYTES = 65_535, 2**32 - 2
_PIXEL_DATA = struct.pack("<HH2sxx", 0x7FE0, 0x0010, b"OW")
_KIND = {
    "PixelPresentation": "MONOCHROME",
    "VolumetricProperties": "VOLUME",
    "VolumeBasedCalculationTechnique": "NONE",
    "ComplexImageComponent": "MAGNITUDE",
    "AcquisitionContrast": "UNKNOWN",
}
_TYPE = ["DERIVED", "PRIMARY", "VOLUME", "NONE"]
_UNKNOWN = (
    "PatientName",
    "PatientBirthDate",
    "PatientSex",
    "ReferringPhysicianName",
    "AccessionNumber",
    "PatientPosition",
    "PositionReferenceIndicator",
)
_DATES = {
    f"{level}{part}": value
    for level in ("Study", "Content")
    for part, value in (("Date", "19000101"), ("Time", "000000"))
}


def write_dicom(result: Result, path: Path) -> list[str]:
    """Write `reconstruction` in 16 bits, a frame at a time. Its rows are the phase. Returns any warnings."""
    pydicom = import_extra("pydicom", extra="dicom", purpose="Writing DICOM")
    images = result["reconstruction"]
    *series, slices, readout, phase = images.shape
    if (size := 2 * math.prod(images.shape)) > _MAX_BYTES:
        raise InputError("A DICOM file holds up to 4 GB of pixels. Export .nii.gz instead.")
    steps, centres, warnings = _placed(result, slices)
    order = np.argsort(centres @ np.cross(steps[0], steps[1]), kind="stable")
    corners = centres[order] - readout // 2 * steps[0] - phase // 2 * steps[1]
    peak = max(float(images[place].max()) for place in np.ndindex(*series, slices))
    slope = float(_decimals([peak / _MAX_VALUE or 1])[0])

    def dataset(fields: dict[str, Any]) -> Any:
        """A dictionary, or a list of them, is a sequence."""
        made = pydicom.Dataset()
        for keyword, value in fields.items():
            items = [value] if isinstance(value, dict) else value
            setattr(made, keyword, list(map(dataset, items)) if keyword.endswith("Sequence") else value)
        return made

    fields = (
        _identity(result.provenance)
        | _pixels(readout, phase)
        | _frames(steps, corners, math.prod(series), slope)
    )
    fields["DimensionOrganizationSequence"] = organisation = {"DimensionOrganizationUID": _uid("dimensions")}
    fields["DimensionIndexSequence"] = [
        organisation | {"DimensionIndexPointer": index, "FunctionalGroupPointer": "FrameContentSequence"}
        for index in ("StackID", "TemporalPositionIndex", "InStackPositionNumber")
    ]
    header = dataset(fields | {"SOPClassUID": pydicom.uid.EnhancedMRImageStorage})
    header.ensure_file_meta()
    header.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian
    with path.open("wb") as file:
        header.save_as(file, enforce_file_format=True)
        file.write(_PIXEL_DATA + struct.pack("<I", size))
        # The series' first axis is the fastest, as in NIfTI.
        for place in np.ndindex(*series[::-1]):
            for index in order:
                counts = np.rint(images[(*place[::-1], index)].astype(float) / slope)
                file.write(np.minimum(counts, _MAX_VALUE).astype("<u2").tobytes(order="F"))
    return warnings


def _placed(result: Result, slices: int) -> tuple[Array, Array, list[str]]:
    """A voxel's three edges and each slice's centre, in the patient's LPS millimetres."""
    sides = result["voxel_size"][()] if "voxel_size" in result else np.ones(3)
    if "direction" in result:
        return result["direction"][()] * sides[:, None], result["position"][()], []
    unknown = "orientation" if "voxel_size" in result else "orientation or voxel size"
    warning = (
        f"The scan does not give its {unknown}. DICOM must, so do not trust its left, right or positions."
    )
    return np.diag(sides), np.outer(np.arange(slices), [0, 0, sides[2]]), [warning]


def _identity(provenance: Mapping[str, Any]) -> dict[str, Any]:
    """Reconstructions of one scan share a study and a frame of reference, so that viewers overlay them."""
    scan, run = provenance["inputs"]["input"]["sha256"], provenance["fingerprint"]
    return (
        dict.fromkeys(_UNKNOWN, "")
        | _DATES
        | {
            "PatientID": f"sparsecli-{scan[:12]}",
            "PatientIdentityRemoved": "YES",
            "DeidentificationMethod": "Nothing about the patient was copied",
            "StudyInstanceUID": _uid("study", scan),
            "FrameOfReferenceUID": _uid("frame", scan),
            "SeriesInstanceUID": _uid("series", run),
            "SOPInstanceUID": _uid("instance", run),
            "Modality": "MR",
            "StudyID": "1",
            "SeriesNumber": 1,
            "InstanceNumber": 1,
            "SeriesDescription": "sparsecli, for research only",
            "ImageComments": "Not for diagnostic use",
            "ContentQualification": "RESEARCH",
            "ApplicableSafetyStandardAgency": "IEC",
            "Manufacturer": "sparsecli",
            "ManufacturerModelName": "reconstruct",
            "DeviceSerialNumber": "0",
            "SoftwareVersions": provenance["versions"]["sparsecli"],
            "AcquisitionContextSequence": [],
        }
    )


def _pixels(columns: int, rows: int) -> dict[str, Any]:
    return _KIND | {
        "ImageType": _TYPE,
        "Rows": rows,
        "Columns": columns,
        "SamplesPerPixel": 1,
        "PhotometricInterpretation": "MONOCHROME2",
        "BitsAllocated": 16,
        "BitsStored": 16,
        "HighBit": 15,
        "PixelRepresentation": 0,
        "BurnedInAnnotation": "NO",
        "LossyImageCompression": "00",
        "PresentationLUTShape": "IDENTITY",
    }


def _frames(steps: Array, corners: Array, volumes: int, slope: float) -> dict[str, Any]:
    sides = np.linalg.norm(steps, axis=1)
    body = {"CodeValue": "38266002", "CodingSchemeDesignator": "SCT", "CodeMeaning": "Entire body"}
    shared = {
        "PixelMeasuresSequence": {
            "PixelSpacing": _decimals(sides[1::-1]),
            "SliceThickness": _decimals(sides[2:]),
        },
        "PlaneOrientationSequence": {"ImageOrientationPatient": _decimals(steps[:2] / sides[:2, None])},
        "PixelValueTransformationSequence": {
            "RescaleSlope": _decimals([slope]),
            "RescaleIntercept": 0,
            "RescaleType": "US",
        },
        "MRImageFrameTypeSequence": _KIND | {"FrameType": _TYPE},
        "FrameAnatomySequence": {"FrameLaterality": "U", "AnatomicRegionSequence": body},
    }
    frames = [
        {
            "PlanePositionSequence": {"ImagePositionPatient": _decimals(corner)},
            "FrameContentSequence": {
                "StackID": "1",
                "InStackPositionNumber": number,
                "TemporalPositionIndex": volume,
                "DimensionIndexValues": [1, volume, number],
            },
        }
        for volume in range(1, volumes + 1)
        for number, corner in enumerate(corners, 1)
    ]
    return {
        "NumberOfFrames": len(frames),
        "SharedFunctionalGroupsSequence": shared,
        "PerFrameFunctionalGroupsSequence": frames,
    }


def _decimals(values: Any) -> list[str]:
    """DICOM's decimal strings have up to 16 characters."""
    return [f"{value:.9g}" for value in np.ravel(values)]


def _uid(*words: str) -> str:
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, ' '.join(('sparsecli', *words))).int}"
