"""Files of kinds that are not read: what each is, and the way from it to one that can be read."""

import re
from pathlib import Path

from sparsecli.core.errors import InputError

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_IMAGES = (
    "It holds finished images, which can be read once saved as .npy. "
    "No converter gets k-space back: for that, export the scanner's raw data."
)
_SIEMENS = "Siemens raw data (twix), which only reconstruct and design read, as their input."
_PHILIPS = "Philips raw data. Convert it to ISMRMRD with philips_to_ismrmrd."
_BY_EXTENSION = {
    ".dat": _SIEMENS,
    ".7": "a GE P-file. Convert it to ISMRMRD with ge_to_ismrmrd.",
    ".lab": _PHILIPS,
    ".sin": _PHILIPS,
    ".dcm": f"a DICOM file. {_IMAGES}",
    ".ima": f"a DICOM file. {_IMAGES}",
    ".nii": f"a NIfTI file. {_IMAGES}",
    ".nii.gz": f"a NIfTI file. {_IMAGES}",
}
_BY_SIGNATURE = {
    b"CDF\x05": "a netCDF file of the CDF-5 kind, which is not read. Convert it with nccopy -k nc4.",
    b"\x0e\x03\x13\x01": "an HDF4 file, which is not read. Convert it with h4toh5.",
    b"GRIB": "a GRIB file, which is not read. Convert it to netCDF.",
}
# Each pattern is one that no table starts with.
_PICTURE_PATTERNS = {
    "AVIF": rb"\0...ftypavi[fs]",
    "HEIC": rb"\0...ftyp(hei[cxms]|hev[cx]|m[is]f1)",
    "Canon raw": rb"\0...ftypcrx ",
    "WebP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM....\0\0\0\0..\0\0",
    "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "JPEG XL": rb"\0\0\0\x0cJXL ",
    "Photoshop": rb"8BPS\0",
    "OpenEXR": rb"\x76\x2f\x31\x01",
    "Netpbm": rb"P[56]\n(#[^\n]*\n)*\d+ \d+\n(255|65535)\n",
    "FITS": rb"SIMPLE  = ",
    "DICOM": rb"(?!II|MM)(?=.*\0).{128}DICM",
}


def foreign_picture(start: bytes) -> str | None:
    """The name of the picture format, other than PNG, JPEG and TIFF, whose files start so."""
    return next((kind for kind, pattern in _PICTURE_PATTERNS.items() if re.match(pattern, start, re.S)), None)


def refuse_foreign(path: Path, start: bytes) -> None:
    """Refuse a file, whose first bytes are `start`, unless it is empty or may be HDF5."""
    # HDF5's signature may follow a user block, as it does in MATLAB's files.
    if not start or any(start.startswith(_HDF5_SIGNATURE, offset) for offset in (0, 512, 1024, 2048)):
        return
    if start[128:132] == b"DICM":
        raise InputError(f"{path} is {_BY_EXTENSION['.dcm']}")
    if start[:4] in _BY_SIGNATURE:
        raise InputError(f"{path} is {_BY_SIGNATURE[start[:4]]}")
    if kind := foreign_picture(start):
        raise InputError(f"{path} is a picture in the {kind} format, which is not read.")
    for extension, explanation in _BY_EXTENSION.items():
        if path.name.lower().endswith(extension):
            raise InputError(f"{path} is, by its name, {explanation}")
    raise InputError(f"{path} is not an HDF5 file, nor a NumPy, netCDF or MATLAB 5 file or a BART .cfl.")
