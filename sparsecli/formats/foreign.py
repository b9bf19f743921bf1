"""Files that are mistaken for k-space: what each is, and the way from it to one that can be read."""

from pathlib import Path

from sparsecli.core.errors import InputError

_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_IMAGES = "It holds finished images, and no converter gets k-space back: export the scanner's raw data."
_SIEMENS = "Siemens raw data (twix). Convert it to ISMRMRD with siemens_to_ismrmrd."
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


def refuse_foreign(path: Path, start: bytes) -> None:
    """Refuse a file, whose first bytes are `start`, unless it is empty or may be HDF5."""
    # HDF5's signature may follow a user block, as it does in MATLAB's files.
    if not start or any(start.startswith(_HDF5_SIGNATURE, offset) for offset in (0, 512, 1024, 2048)):
        return
    if start[128:132] == b"DICM":
        raise InputError(f"{path} is {_BY_EXTENSION['.dcm']}")
    for extension, explanation in _BY_EXTENSION.items():
        if path.name.lower().endswith(extension):
            raise InputError(f"{path} is, by its name, {explanation}")
    raise InputError(f"{path} is not an HDF5 file, nor a NumPy file, a MATLAB 5 file or a BART .cfl.")
