"""What a camera recorded of a photograph, without what would be untrue of the restored one."""

from typing import Any

from PIL import Image
from PIL.ExifTags import IFD, Base

# The first directory also describes the file's layout, so only these of its tags carry over.
_DESCRIPTIVE = (Base.Make, Base.Model, Base.Software, Base.DateTime, Base.Artist, Base.Copyright)
# The size may change, and the last two point into the old file.
_OUTDATED = (Base.ExifImageWidth, Base.ExifImageHeight, Base.MakerNote, IFD.Interop)


def kept_exif(exif: Any, *, is_tiff: bool = False) -> tuple[bytes, list[str]]:
    """From Pillow's `Exif`, with a note if it is damaged. Upright pixels need no orientation."""
    kept = Image.Exif()
    # A TIFF's description holds its layout, and its software alone does not make it a photograph.
    tags = _DESCRIPTIVE if is_tiff else (*_DESCRIPTIVE, Base.ImageDescription)
    try:
        kept.update({tag: exif[tag] for tag in tags if tag in exif})
        for directory in IFD.Exif, IFD.GPSInfo:
            if entries := {
                tag: value for tag, value in exif.get_ifd(directory).items() if tag not in _OUTDATED
            }:
                kept[directory] = entries
        return (kept.tobytes() if set(kept) - {Base.Software} else b""), []
    except Exception as error:  # Damage can make Pillow raise any type, and the pixels are still good.
        return b"", [f"Its EXIF is damaged, and is left out ({error})."]
