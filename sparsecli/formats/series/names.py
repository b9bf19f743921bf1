"""What a column's name says about its role."""

import re

from sparsecli.formats.tables.table import Column

_TIME_WORDS = (
    "ds",
    "date",
    "datetime",
    "timestamp",
    "time",
    "t",
    "period",
    "step",
    "day",
    "week",
    "month",
    "quarter",
    "year",
)
_ID_WORDS = {
    "id",
    "sku",
    "code",
    "key",
    "store",
    "shop",
    "item",
    "product",
    "series",
    "dept",
    "site",
    "station",
    "sensor",
    "zip",
}
_REGRESSOR_WORDS = re.compile(
    r"price|promo.*|onpromotion|discount|markdown|campaign|holiday|event|temp|temperature"
)
NO_TIME_RANK = len(_TIME_WORDS)


def name_words(column: Column) -> list[str]:
    """The words of a column's name."""
    return words_of(column.name)


def words_of(name: str) -> list[str]:
    """'OrderDate' and 'order_date' both give order, date."""
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def time_rank(column: Column) -> int:
    """How much a name says 'time'; 0 is most, and only its last word counts ('order date')."""
    last = (name_words(column) or [""])[-1]
    return _TIME_WORDS.index(last) if last in _TIME_WORDS else NO_TIME_RANK


def is_named_as_id(column: Column) -> bool:
    """Whether a name is like 'store' or 'item no'."""
    words = [word for word in name_words(column) if word not in ("no", "nr", "nbr", "number")]
    return bool(words) and words[-1] in _ID_WORDS


def is_named_as_regressor(column: Column) -> bool:
    """Whether a name is like 'sell_price' or 'promo'."""
    return any(map(_REGRESSOR_WORDS.fullmatch, name_words(column)))
