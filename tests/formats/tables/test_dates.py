import numpy as np
import pytest

from sparsecli.formats.tables.dates import UnreadableDateError, read_dates


def readings(*texts, date_format=None):
    found = read_dates(list(texts), date_format)
    return [str(times.clock[0].astype("M8[us]").astype("M8[m]")) for times in found]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-01-31", "2024-01-31T00:00"),
        ("2024/1/31 9:05", "2024-01-31T09:05"),
        ("31/01/2024", "2024-01-31T00:00"),
        ("1/31/2024 12:30:00 AM", "2024-01-31T00:30"),
        ("1/31/24 1:30 pm", "2024-01-31T13:30"),
        ("01.02.2024", "2024-02-01T00:00"),
        ("31.01.2024 24:00", "2024-02-01T00:00"),
        ("Jan 2024", "2024-01-01T00:00"),
        ("SEPTEMBER 2024", "2024-09-01T00:00"),
        ("Mar-24", "2024-03-01T00:00"),
        ("Tue, 2nd January 2024", "2024-01-02T00:00"),
        ("31-Jan-24", "2024-01-31T00:00"),
        ("2024-03", "2024-03-01T00:00"),
        ("2024M03", "2024-03-01T00:00"),
        ("2024-Q2", "2024-04-01T00:00"),
        ("Q4 2024", "2024-10-01T00:00"),
        ("2024-W05", "2024-01-29T00:00"),
        ("2020-W53", "2020-12-28T00:00"),
        ("20240131", "2024-01-31T00:00"),
        ("202403", "2024-03-01T00:00"),
        ("2024-01-31T09:00:00+01:00", "2024-01-31T09:00"),
        ("2024-01-31 09:00:00 UTC", "2024-01-31T09:00"),
    ],
)
def test_spellings(text, expected):
    assert readings(text) == [expected]


def test_the_whole_column_decides_between_day_and_month():
    assert readings("01/02/2024", "01/03/2024") == ["2024-02-01T00:00", "2024-01-02T00:00"]
    assert readings("01/02/2024", "13/02/2024") == ["2024-02-01T00:00"]
    assert readings("01/02/2024 10:00", date_format="%m/%d/%Y") == ["2024-01-02T10:00"]


def test_offsets_are_kept():
    (times,) = read_dates(["2024-01-31T09:00Z", "2024-01-31T09:00-05:30"])
    np.testing.assert_array_equal(times.offsets / 3600e6, [0, -5.5])


@pytest.mark.parametrize(
    "texts",
    [
        ["2024-01-31", "2024-02-30"],
        ["13/01/2024", "01/13/2024"],
        ["2024-Q4", "2024-Q5"],
        ["2024-01-31T09:00Z", "2024-01-31T10:00"],
    ],
)
def test_the_cell_that_does_not_fit_is_named(texts):
    with pytest.raises(UnreadableDateError) as error:
        read_dates(texts)
    assert error.value.text == texts[1]
