"""The stock parts of a chat answer, which are removed before a model reads it.

A trained model recognises small talk and refusals in their other wordings. These patterns take only the forms that
cannot hold a fact, so that adding one to an answer leaves the model's input, and so the score, exactly as it was.
"""

import re

import regex

from textgauge.metrics.text.markdown import Prose


def _pattern(text: str) -> "regex.Pattern[str]":
    return regex.compile(text, regex.I | regex.M | regex.V1)


_DOCUMENT = (
    r"(?:passage|source|document|doc|context|text|article|excerpt|snippet|chunk|search result|reference|ref|citation"
    r"|cite|quelle|dokument|fuente|documento)s?"
)
_NUMBERS = rf"#?\d{{1,3}}(?: ?(?:[,;&–\-]|,? ?and) ?(?:{_DOCUMENT} ?)?\^?\d{{1,3}}){{0,20}}"
_FILE = r"[^\[\]()\n]{1,100}\.(?:pdf|docx?|txt|md|html?|pptx?|xlsx?|csv|json)\b[^\[\]()\n]{0,40}"
_ADDRESS = r"\((?:https?://|#)[^\s)]{0,500}\)"
_NAMED = rf"(?:see |from |per )?{_DOCUMENT}(?:[ _\-]?{_NUMBERS}(?:, [^\[\]()\n]{{1,20}})?| ?:[^\[\]()\n]{{1,150}})"
_CITATION = "|".join(
    [
        # "The range is [10, 20]" cites nothing.
        rf"(?!(?<=(?:\b(?:is|are|was|were)|=) )\[\d+,)\[\[?\^?S?{_NUMBERS}\^?\]\]?(?:{_ADDRESS})?",
        rf"\[(?:\^[\w\-]{{1,30}}|{_NAMED}|{_FILE}|{_DOCUMENT})\](?:{_ADDRESS})?",
        rf"\((?:{_NAMED}|{_FILE}|pp?\. ?{_NUMBERS}|(?:source: )?\[[^\]\n]{{1,100}}\]{_ADDRESS})\)",
        r"【[^】\n]{0,60}†[^】\n]{0,100}】|【\d{1,3}】|(?<![\d]|\b[ck]?m)<sup>[\[\]\d, ]{1,20}</sup>",
        r"(?<=[.!?])[⁰¹²³⁴⁵⁶⁷⁸⁹]+",
    ]
)
_LISTED_SOURCE = rf"[^\n]{{0,200}}?(?:\[\^?\d{{1,3}}\]|https?://|\.(?:pdf|docx?|txt|md|html?)\b|{_DOCUMENT} ?\d)[^\n]*"
_SOURCES = r"^[ \t#*_]{0,8}(?:sources?|references?|citations?|quellen?|fuentes?|références?)"

_CITATIONS = _pattern(
    rf"{_SOURCES}[ \t:*_]{{0,8}}(?:\s{{1,8}}{_LISTED_SOURCE})++|{_SOURCES}[*_ ]{{0,3}}:{_LISTED_SOURCE}"
    rf"|^\[\^?\d{{1,3}}\]:? (?:https?://\S+|{_FILE})$| ?(?:{_CITATION})(?:[, ]{{0,2}}(?:{_CITATION}))*+"
)
"""Marks of citation, and lists of sources."""

_DECORATION = _pattern(
    r"(?<!\d ?)\*\*|</?(?:b|i|u|em|strong|mark|span|p|div|ul|ol|li|cite|answer|response|think)(?: [^<>\n]{0,100})?>"
    r"|<br ?/?>"
    r"| ?[\p{Emoji_Presentation}\ufe0f--[✅❌❎⭕⭐]]++"
    r"|^(?:\[[ x]\]|\(?[a-h]\)|\(?\d{1,2}[.)](?= \p{Lu})|[*•\-]|step \d{1,2}[:.]) "
)
"""What a Markdown parser leaves of markup, and emoji that say neither yes nor no."""

# Most texts have neither, and these are many times quicker to look for.
_MAY_CITE = re.compile(r"[\[(【<⁰¹²³⁴-⁹]")
_MAY_LIST_SOURCES = re.compile(rf"(?im){_SOURCES}")
_MAY_DECORATE = re.compile(r"[*<\u2020-\U0010ffff]")
_MAY_MARK_ITEMS = re.compile(r"(?im)^(?:[\[(\d-]|[a-h]\)|step)")

ASSENT = r"sure(?: thing)?|certainly|of course|absolutely|definitely|natürlich|klar|por supuesto|claro|bien sûr"
_GREETING = (
    rf"{ASSENT}|ok(?:ay)?|alright|got it|no problem|no worries|you(?:'|’| a)re welcome|(?:hello|hi|hey)(?: there)?"
    r"|good (?:morning|afternoon|evening)|hallo|guten tag|gerne?|hola|bonjour"
    r"|(?:(?:that|this)(?:'s|’s| is) |what )?(?:an? )?(?:really |very )?(?:great|good|excellent|interesting) question"
    r"|(?:gute|tolle) frage|(?:buena|excelente) pregunta|(?:très )?(?:bonne|excellente) question"
    r"|thank(?:s| you)(?: so much)?"
    r"(?: for (?:asking|reaching out|getting in touch|your (?:question|message|patience)))?"
    r"|(?:i(?:'m|’m| am|'d be|’d be| would be) )?(?:happy|glad) to (?:help|assist|explain)"
    r"(?: you)?(?: with th(?:at|is))?"
    r"|(?:i(?:'m|’m| am) )?(?:so )?sorry(?: about that| to hear that)?|i apologi[sz]e|oh no|don['’]t worry"
)
_GIVEN = rf"(?:the |these |this |your )?(?:(?:given|provided|available|retrieved|above) )?(?:{_DOCUMENT}|information)"

OPENING = _pattern(
    rf"\A(?:(?:{_GREETING})(?:,(?: but)?| [–—\-]|—) ?|(?:based on|according to) {_GIVEN}(?: {_NUMBERS})?"
    r"(?: (?:you )?provided| given| above)?, )+"
)
"""A greeting, or "According to the passage,", at the start of a sentence."""

# Words that start no further clause, and hold no number.
_TOPIC = r"(?:(?!\b(?:but|however|although|though|because|since|so|which|as it)\b)[\p{L}'’\- ]){0,90}"
# An offer that names something may promise it, so only these words may follow its opening.
_OFFERED = (
    r"(?:[ '’](?:you|i|me|d|s|there|is|are|can|to|or|if|with|for|on|about|this|that|have|need|want|would|like|know|do"
    r"|any|some|more|other|further|anything|else|help|assist|assistance|questions?|details?|information|today)\b){0,20}"
)
SMALL_TALK = _pattern(
    rf"\W{{0,3}}(?:{_GREETING}"
    r"|here(?:'s|’s| is| are) (?:what (?:i found|i know|you need to know)|(?:an?|the|your|my) (?:\w+ ){0,2}"
    rf"(?:summary|answer|overview|breakdown|rundown|information|details)(?: (?:of|from|based on|to) {_TOPIC})?"
    r"(?: \(?(?:with)?in \d+ words(?: or less)?\)?)?(?: you (?:asked for|requested|need))?)"
    r"|(?:i )?hope (?:this|that|it)(?: \w+)? (?:helps|helped|answers your question|is helpful|was helpful)"
    rf"|(?:please |just )?(?:let me know|feel free to (?:ask|reach out|let me know)) if{_OFFERED}"
    r"|if you (?:have|need) (?:any )?(?:more|other|further|anything) ?\w*, (?:please |just )?"
    r"(?:let me know|ask|feel free to ask)"
    rf"|(?:is there )?anything else{_OFFERED}|(?:would|do) you{_OFFERED}\?"
    r"|have an? (?:great|nice|good|lovely|wonderful|safe) \p{L}+|enjoy(?: (?:the|your) \p{L}+)?|happy \p{L}+ing"
    r"|(?:good|best of) luck(?: with (?:the|your) \p{L}+)?|wishing (?:you|her|him|them)(?: \p{L}+){1,4}"
    rf"|(?:i(?:'m|’m| am) )?(?:unable to|not able to) answer{_TOPIC}|i(?:'m|’m| am) not sure"
    r"|i (?:do not|don['’]t|cannot|can['’]t|could not|couldn['’]t) (?:know|answer|find any information"
    rf"|have (?:any|enough|that) information){_TOPIC}"
    r")\W{0,8}"
)
"""Matches a whole sentence that greets, offers help or declines to answer."""


def without_citations(prose: Prose) -> Prose:
    return prose.without(_CITATIONS) if _MAY_CITE.search(prose.text) or _MAY_LIST_SOURCES.search(prose.text) else prose


def without_decoration(prose: Prose) -> Prose:
    found = _MAY_DECORATE.search(prose.text) or _MAY_MARK_ITEMS.search(prose.text)
    return prose.without(_DECORATION) if found else prose
