"""The sentences of a chat answer that may claim something, without its markup, citations and small talk.

A trained model recognises small talk and refusals in their other wordings. The patterns here take only the forms that
cannot hold a fact, so that adding one to an answer leaves the model's input, and so the score, exactly as it was.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import regex

from textgauge.core.segments import Span, sentence_spans
from textgauge.metrics.text.markdown import MarkdownBlock, Prose, blocks


@cache
def _pattern(text: str) -> "regex.Pattern[str]":
    """Compiled at first use, since these take a tenth of a second, and many runs need few of them."""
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

_CITATIONS = (
    rf"{_SOURCES}[ \t:*_]{{0,8}}(?:\s{{1,8}}{_LISTED_SOURCE})++|{_SOURCES}[*_ ]{{0,3}}:{_LISTED_SOURCE}"
    rf"|^\[\^?\d{{1,3}}\]:? (?:https?://\S+|{_FILE})$| ?(?:{_CITATION})(?:[, ]{{0,2}}(?:{_CITATION}))*+"
)
"""Marks of citation, and lists of sources."""

_DECORATION = (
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

_ASSENTS = r"sure(?: thing)?|certainly|of course|absolutely|definitely|natürlich|klar|por supuesto|claro|bien sûr"
_GREETING = (
    rf"{_ASSENTS}|ok(?:ay)?|alright|got it|no problem|no worries|you(?:'|’| a)re welcome|(?:hello|hi|hey)(?: there)?"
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

_OPENING = _pattern(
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
_SMALL_TALK = _pattern(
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


_LONGEST_LABEL = 6
"""In words. A longer heading is a statement, and a longer line does not merely name the list below it."""
_SHORT = 40
"""In characters."""
_WORD = regex.compile(r"[\p{L}\p{N}]")
_WRAPPED = regex.compile(r"(?<=[\p{L}\p{N},])[ \t]?\r?\n(?=\p{Ll})")
_ASSENT = regex.compile(rf"\W*({_ASSENTS})\W*", regex.I)


def without_citations(prose: Prose) -> Prose:
    """The prose without its marks of citation and its lists of sources."""
    found = _MAY_CITE.search(prose.text) or _MAY_LIST_SOURCES.search(prose.text)
    return prose.without(_pattern(_CITATIONS)) if found else prose


def _without_decoration(prose: Prose) -> Prose:
    found = _MAY_DECORATE.search(prose.text) or _MAY_MARK_ITEMS.search(prose.text)
    return prose.without(_pattern(_DECORATION)) if found else prose


class Sentence(NamedTuple):
    """A sentence that may claim something."""

    prose: Prose
    lead: str = ""
    """The heading and the lead-in that it stands under."""

    @property
    def text(self) -> str:
        return self.prose.text

    @property
    def span(self) -> Span:
        """Its place in the user's text."""
        return self.prose.span or (0, 0)

    @property
    def is_short(self) -> bool:
        """Whether it may mean nothing without its lead-in or its question, as "Three weeks." does."""
        return len(self.text) <= _SHORT


def claims_of(text: str) -> list[Sentence]:
    """The sentences of a text that may claim something.

    A lead-in ("These are allowed:") is one claim with what follows it, and the `lead` of the rest of its list.
    """
    answer = without_citations(Prose.of(text))
    parsed = list(blocks(answer))
    # Code claims nothing, unless the whole answer was put in a fence.
    found = list(_claims(block for block in parsed if block.kind != "code")) or list(_claims(parsed))
    if not found and (assent := _ASSENT.fullmatch(answer.text)):
        return [Sentence(answer[slice(*assent.span(1))])]
    return found


def unwrapped(text: str) -> str:
    """The same length of text, without the line breaks that fall inside a sentence."""
    return str(_WRAPPED.sub(lambda match: " " * len(match[0]), text))


def _claims(parsed: Iterable[MarkdownBlock]) -> Iterator[Sentence]:
    heading = ""
    # By the least depth of list at which each holds.
    lead_ins: dict[int, str] = {}
    # The lead-ins, and the heading, that nothing has followed yet.
    waiting: list[Prose] = []
    bare_heading: Prose | None = None
    for previous, block in pairwise([MarkdownBlock("paragraph", Prose.of(""), 0), *parsed]):
        if not waiting and (previous.depth > block.depth or not (block.depth or _continues_table(previous, block))):
            lead_ins = {depth: text for depth, text in lead_ins.items() if depth < block.depth}
        found = list(_sentences(block))
        if block.kind == "heading" and len(found) == 1 and _is_label(found[0]):
            heading = " ".join(_as_lead_in(part.text) for part in (bare_heading, found[0]) if part)
            bare_heading, lead_ins = found[0], {}
            continue
        for sentence in found:
            lead_ins = {depth: text for depth, text in lead_ins.items() if depth <= block.depth}
            if sentence.text.endswith((":", "：")):
                waiting.append(sentence)
                lead_ins[block.depth] = sentence.text
                continue
            said = {part.text for part in waiting}
            lead = " ".join(text for text in (heading, *lead_ins.values()) if text and text not in said)
            yield Sentence(Prose.joined([*(x for part in waiting for x in (part, " ")), sentence]), lead)
            waiting, bare_heading = [], None
            if _is_label(sentence) and sentence.text[-1].isalnum():
                lead_ins[block.depth + 1] = _as_lead_in(sentence.text)
    yield from (Sentence(part, heading) for part in waiting)
    if bare_heading and not waiting:
        yield Sentence(bare_heading)


def _continues_table(previous: MarkdownBlock, block: MarkdownBlock) -> bool:
    return previous.kind == block.kind == "row"


def _is_label(sentence: Prose) -> bool:
    return len(sentence.text.split()) <= _LONGEST_LABEL


def _as_lead_in(label: str) -> str:
    return f"{label}:" if label[-1].isalnum() else label


def _sentences(block: MarkdownBlock) -> Iterator[Prose]:
    # Emphasis may have hidden a citation.
    prose = without_citations(_without_decoration(block.prose))
    prose = Prose(unwrapped(prose.text), prose.places)
    for start, end in [(0, len(prose.text))] if block.kind == "row" else sentence_spans(prose.text):
        sentence = prose[start:end]
        if opening := _OPENING.match(sentence.text):
            sentence = sentence[opening.end() :]
            sentence = Prose(sentence.text[:1].upper()[:1] + sentence.text[1:], sentence.places)
        if _WORD.search(sentence.text) and not _SMALL_TALK.fullmatch(sentence.text):
            yield sentence
