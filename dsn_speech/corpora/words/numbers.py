"""How digits and symbols are read aloud in English."""

import re
from functools import cache
from typing import Any

_NUMBER = re.compile(
    r"(?P<currency>[$£€])?(?P<whole>[0-9]{1,3}(?:,[0-9]{3}){1,4}|[0-9]{1,15})"
    r"(?:\.(?P<decimals>[0-9]{1,15})|:(?P<minutes>[0-9]{2}))?(?P<ending>st|nd|rd|th|'?s|%)?"
)
_CURRENCIES = {"$": "dollar", "£": "pound", "€": "euro"}
_SYMBOLS = {"&": "and", "%": "percent", "+": "plus", "@": "at", "=": "equals"}


def readings_of(token: str) -> list[str]:
    """Each is words with spaces between. There are none if `token` is no number or symbol."""
    if token in _SYMBOLS:
        return [_SYMBOLS[token]]
    if not (match := _NUMBER.fullmatch(token)):
        return []
    whole = match["whole"].replace(",", "")
    readings = _whole_number(whole)
    if match["whole"].isdigit() and not match["decimals"] and not match["minutes"]:
        readings += _as_year_or_code(whole)
    if match["minutes"]:
        readings = _as_time(readings[0], match["minutes"])
    elif match["currency"]:
        readings = _as_money(readings, _CURRENCIES[match["currency"]], match["decimals"])
    elif match["decimals"]:
        readings = [f"{own} point {_words(match['decimals'], group=1)}" for own in readings]
    if match["ending"]:
        readings = [_with_ending(own, match["ending"]) for own in readings]
    return list(dict.fromkeys(readings))


def _whole_number(digits: str) -> list[str]:
    readings = [_words(digits, andword=""), _words(digits)]
    with_article = [re.sub("^one (?=hundred|thousand|million)", "a ", own) for own in readings]
    return readings + with_article


def _as_year_or_code(digits: str) -> list[str]:
    readings = [_words(digits, group=1), _words(digits, group=1, zero="oh")]
    if len(digits) in (3, 4):
        rest = "hundred" if digits.endswith("00") else _words(digits[-2:], group=2, zero="oh")
        readings.insert(0, f"{_words(digits[:-2])} {rest}")
    return readings


def _as_time(hours: str, minutes: str) -> list[str]:
    if minutes == "00":
        return [hours, f"{hours} o'clock"]
    return [f"{hours} {_words(minutes, group=2, zero='oh')}"]


def _as_money(amounts: list[str], unit: str, cents: str | None) -> list[str]:
    readings = [f"{amount} {unit}{'' if amount == 'one' else 's'}" for amount in amounts]
    if not cents or not int(cents):
        return readings + amounts  # In "$5 million", the unit comes later.
    part = _words(cents)
    return [
        f"{readings[0]} and {part} cents",
        f"{readings[0]} {part}",
        f"{amounts[0]} {part}",
        f"{amounts[0]} point {_words(cents, group=1)}",
    ]


def _with_ending(reading: str, ending: str) -> str:
    if ending == "%":
        return f"{reading} percent"
    if ending.endswith("s"):
        return f"{reading}'s"
    return str(_engine().ordinal(reading))


def _words(digits: str, **options: Any) -> str:
    return " ".join(re.findall("[a-z]+", _engine().number_to_words(digits, **options)))


@cache
def _engine() -> Any:
    import inflect  # It takes half a second to load, and most transcripts have no digits.

    return inflect.engine()
