import json
import zipfile
import zlib

import numpy as np
import pytest
import tifffile

from sparsecli.core.errors import InputError
from sparsecli.formats.arrays.views import ComplexView
from sparsecli.formats.faults import parsing
from sparsecli.formats.pictures import tiff
from sparsecli.formats.pictures.files import read_picture


def test_a_parsers_error_of_any_type_blames_the_file(tmp_path):
    (tmp_path / "junk").write_bytes(b"\x93NUMPY\x09\x09junk")
    for parse in (zipfile.ZipFile, np.lib.format.open_memmap):
        with pytest.raises(InputError, match="truncated or damaged"), parsing("junk"):
            parse(tmp_path / "junk")
    for parse in (json.loads, zlib.decompress, bytes.decode):
        with pytest.raises(InputError, match="truncated or damaged"), parsing("junk"):
            parse(b"\xff{")


def test_our_own_errors_pass_unchanged():
    with pytest.raises(KeyError), parsing("sound.h5"):
        {}["name"]
    with pytest.raises(np.exceptions.AxisError), parsing("sound.h5"):
        np.moveaxis(np.ones(2), 3, 0)
    with pytest.raises(IndexError), parsing("sound.h5"):
        ComplexView(np.ones((3, 2)))[7, :]


def test_a_bug_in_a_reader_does_not_blame_a_sound_file(tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((4, 4), "u1"))
    monkeypatch.setattr(tiff, "_COLOUR_SAMPLES", None)
    with pytest.raises(TypeError):
        read_picture(tmp_path / "a.tif")


def test_a_file_that_may_not_be_read_is_not_called_damaged():
    with pytest.raises(InputError, match="permission denied"), parsing("private.h5"):
        raise PermissionError
