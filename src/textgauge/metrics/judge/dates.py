"""Reading a date in any of the large languages, with dateparser. It runs within `bounded`."""

from datetime import datetime

from dateparser.date import DateDataParser

_LANGUAGES = "en es fr de pt it nl pl ru uk tr el ro vi id ar hi zh ja ko".split()
_PARSERS = [
    DateDataParser(
        languages=_LANGUAGES,
        try_previous_locales=False,
        use_given_order=True,
        settings={
            "DATE_ORDER": order,
            "PARSERS": ["absolute-time"],
            "STRICT_PARSING": True,
            "RELATIVE_BASE": datetime(2000, 1, 1),
        },
    )
    for order in ("MDY", "DMY", "YMD")
]
# Languages load on first use, which must not count against one row's time.
_PARSERS[0].get_date_data("1 x 2000")


def days(text: str) -> list[str]:
    """Each day that the text can mean: two where day and month may be either way round."""
    parsers = _PARSERS[2:] if text[:4].isdigit() else _PARSERS[:2]
    found = (parser.get_date_data(text).date_obj for parser in parsers)
    return sorted({day.date().isoformat() for day in found if day})
