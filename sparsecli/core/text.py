"""Users' text, made safe for a terminal or a figure."""

import re

# C0 and C1 controls; line separators; bidirectional overrides and isolates; and what XML cannot hold.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# Python keeps each byte of a file name that is not UTF-8 as one of these surrogates.
_UNDECODED_BYTES = range(0xDC80, 0xDD00)


def printable(text: str, *, keep: str = "") -> str:
    r"""The text with control characters, other than those in `keep`, spelled out as `\x1b` or `\n`."""

    def spelled(match: re.Match[str]) -> str:
        character = match[0]
        if ord(character) in _UNDECODED_BYTES:
            return f"\\x{ord(character) & 0xFF:x}"
        return character if character in keep else character.encode("unicode_escape").decode()

    return _UNPRINTABLE.sub(spelled, text)
