"""Whether a phrase occurs in a text as whole words."""

import regex

from textgauge.core.segments import UNSPACED

_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{UNSPACED}]]"
_INSIDE_A_WORD = regex.compile(
    rf"""(?<={_LETTER})(?={_LETTER}) | (?<=\w)(?=\p{{M}})
    | (?<=\d)(?=[.,:/]\d) | (?<=\d[.,:/])(?=\d)    # 3.5, 1,000, 3:30 and 3/4
    | (?<=(?<![\w)-])-)(?=\d)                      # -5
    | (?<=\p{{L}})(?=(?:\+\+|\#)(?!\w))            # C++ and C#
    | (?<=[nN])(?=['’][tT]\b)                      # can't""",
    regex.V1 | regex.VERBOSE,
)


def occurs_as_words(phrase: str, text: str) -> bool:
    """Whether it occurs without beginning or ending inside a word or a number. Unspaced scripts break anywhere."""
    start = -1
    while (start := text.find(phrase, start + 1)) >= 0:
        if not any(_INSIDE_A_WORD.match(text, end) for end in (start, start + len(phrase))):
            return True
    return False
