"""Users' text, made safe to show."""

import unicodedata

_TEXT_DIRECTION = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
_NOT_IN_XML = set("\ufffe\uffff")


def visible(text: str) -> str:
    """`text` with an escape for each character that would steer a display, and for each byte that is not UTF-8."""
    return text if text.isprintable() else "".join(map(_escaped, text))


def _escaped(character: str) -> str:
    if "\udc80" <= character <= "\udcff":  # how Python holds such a byte of a file's name
        return f"\\x{ord(character) - 0xDC00:02x}"
    if unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") or character in _TEXT_DIRECTION | _NOT_IN_XML:
        return character.encode("unicode_escape").decode()
    return character


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds, 1), 60)
    if not minutes:
        return f"{rest:g} s"
    hours, minutes = divmod(int(minutes), 60)
    return f"{hours}:{minutes:02}:{int(rest):02}" if hours else f"{minutes}:{int(rest):02}"
