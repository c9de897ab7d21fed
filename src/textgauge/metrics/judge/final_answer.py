"""Finding the final answer of a reply or a worked reference: where it is marked, or else what the conclusion states."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice, pairwise

import regex

from textgauge.core.segments import sentence_spans
from textgauge.metrics.judge.amounts import in_digits
from textgauge.metrics.judge.notation import FUNCTIONS, bare, compiled
from textgauge.metrics.judge.times import DATE

_READ_FROM_THE_END = 20_000
_LONGEST_ANSWER = 2000
_BETWEEN_PARTS = 40
_DEEPEST, _MOST_OPENINGS = 3, 24

_NEXT_QUESTION = regex.compile(
    r"\n[ #*\[]{0,8}(?:Q|Question|Problem|Human|User|Frage|Pregunta|Вопрос|问题)[\]*]*[:：]\s*(?P<asked>.*)"
    r"|<\|(?:im_end|im_start|endoftext|eot_id|end)\|>"
)
_NEXT_ANSWER = regex.compile(r"\n\W{0,8}(?:A|Answer|Solution|Assistant|Antwort|Respuesta|Ответ|答案?)\W{0,4}[:：]")
_BOX = regex.compile(r"\\(?:boxed|fbox)\s*(?P<group>\{(?P<inner>(?:[^{}\\]++|\\.|(?&group))*+)\})", regex.DOTALL)
_BOX_NAME = regex.compile(r"\\(?:boxed|fbox)")
_FIELD_NAME = regex.compile(r"(?i)[\"'](?:final[_ ]?)?answer[\"']")
_TAG = regex.compile(
    r"<(?P<name>(?:final[_ -]?)?answer|solution|result)>(?P<inner>(?:(?!<(?P=name)>).){0,4000}?)</(?P=name)>"
    r"|<\|begin_of_box\|>(?P<inner>.{0,2000}?)<\|end_of_box\|>",
    regex.DOTALL | regex.IGNORECASE,
)
# Models often write invalid JSON, so the field is read by itself.
_FIELD = regex.compile(
    r"""(?P<quote>["'])(?P<final>final[_ ]?)?answer(?P=quote)\s*:\s*
    (?:(?P<mark>["'])(?P<inner>.{0,2000}?)(?P=mark)(?=\s*(?:,\s*["'}]|\}|```|$))
      |(?P<inner>(?P<nested>[\[{](?:[^\[\]{}]++|(?&nested))*+[\]}])
        |[^\s"'{\[][^\n]{0,200}?)
       (?=\s*(?:,\s*["']|\}\s*(?:```|$)|\n|$)))""",
    regex.DOTALL | regex.IGNORECASE | regex.VERBOSE,
)
_ANSWER_WORDS = (
    "answers?|antwort|ergebnis|réponse|respuesta|resposta|risposta|antwoord|odpowiedź|odpověď|svaret|svar|vastaus"
    "|răspunsul|răspuns|cevap|yanıt|jawabannya|jawaban|jibu|đáp[ ]án|câu[ ]trả[ ]lời"
    "|ответ|відповідь|απάντηση|الإجابة|الجواب|התשובה|پاسخ|उत्तर|উত্তর"
)
_QUALIFIERS = "finale?|correcta|correcte|correta|corretta|akhir|cuối[ ]cùng|đúng|النهائية|الصحيحة"
# "The answer to" and "an answer on" are English, and announce nothing.
_COPULAS = (
    "is|are|(?:would|should|must|will)[ ]be"
    "|(?<!answers?[ ])(?:ist|lautet|est|es|é|è|to|är|on|este|adalah|ni|là|είναι|هي|هو|היא|है)"
)
_PHRASE = regex.compile(
    rf"""(?:\b(?:final\ )?(?:{_ANSWER_WORDS})(?:\ (?:{_QUALIFIERS}))?
        (?:[*_]*\ ?[:：]|(?:\ to\ (?:the|this|your)\ (?:question|problem|puzzle))?\ (?:{_COPULAS})\b[*_]*\ ?:?|\ [—–]\ )
      |\b(?:correct|right|best)\ (?:option|choice)s?(?:\ (?:is|are)\b:?|[*_]*:)
      |^[\#*\ ]{{0,9}}(?:final\ )?answer[*\ ]{{0,9}}$
      |^\#\#\#\#(?=\ *[-$]?\d[^\n]{{0,20}}\s*\Z)|^(?-i:A):(?=[^\n]*\s*\Z)(?<!^(?-i:[B-E]):.*\n.*)
      |【答案】[:：]?|答案(?:应该?)?(?:[是为為][:：]?|[:：])|故选[:：]?|(?:答え|正解)(?:は|[:：])|(?:정답|답)(?:은|:)|คำตอบ(?:คือ|:)
    )(?:[*_]{{2}}(?=\s|$))?""",
    regex.IGNORECASE | regex.MULTILINE | regex.VERBOSE,
)
_DISOWNED = regex.compile(
    r"(?i)\b(?:wrong|incorrect|common|tempting|first|initial|previous|reference|if|whether|not|no|say|says|said"
    r"|thought|maybe|perhaps|this|that|each|your|their|his|her)\b[^.,:;\n]{0,12}\Z|n't\b[^.,:;\n]{0,20}\Z"
)
_SECOND_THOUGHTS = regex.compile(
    r"(?i)\b(?:wait|hmm+|actually|correction|on reflection|on second thought|i meant|my mistake|scratch that"
    r"|let me (?:re|double|check|try|verify)\w*|(?:but|however),? (?:that|this|it)(?:'s| is) (?:wrong|not|incorrect))\b"
)
_DISPLAY = regex.compile(r"\\\[.*?\\\]|\$\$.*?\$\$|```.*?```|(?:(?:[-*•]|\d+[.)]) .*?(?:\n|$)\s*?){2,}", regex.DOTALL)
_LETTER_AND_STOP = regex.compile(r"\W*\w\.")

# For replies that do not mark their answer.
_LONGEST_SENTENCE, _CONCLUSION, _LONG_REASONING = 400, 1200, 1000
_CONCLUDES = regex.compile(
    r"(?i)[\W_]*(?:(?:so|therefore|thus|hence|consequently|finally|altogether|in (?:total|all|conclusion|summary|short)"
    r"|the (?:final )?result is|we conclude)\b|所以|因此)"
)
# A formula or a value on its own after a line of prose, at the very end.
_LAST_LINE = regex.compile(
    r"(?:\p{L}{3}[.:]?|[\p{L}$)][.:]\**) *\n\s*(?P<answer>\\\[(?:(?!\\\[).)*\\\]|\$\$[^$]*\$\$|(?![-*•] |\d+[.)] )"
    r"(?:(?!(?<![\\a-z])[a-z]{4})[^\n])*\d[^\n]{0,4}?)\.?\s*\Z",
    regex.DOTALL,
)
# Words after which a value in the sentence may not be what it asserts.
_QUALIFIED = regex.compile(
    r"(?i)(?<!\\)\b(?:not|no|never|neither|nor|cannot|but|however|though|although|whereas|while|if|unless|either|or|than|least"
    r"|most|under|over|above|below|before|after|between|until|except|instead|wrong|incorrect|mistake\w*|myth|tempting"
    r"|some|many|people|thought|would|could|might|maybe|perhaps|twice|half"
    r"|divided|multiplied|double|squared?|root|times|up to"
    r"|nicht|kein\w*|pas|não|non|не)\b|n't|\?|:$|[不没]|ない"
)
_BOLD = regex.compile(r"\*\*(?=\S)([^*\n]{1,200})(?<![:\s])\*\*(?!:)")
_COPULA = regex.compile(r"(?:\b(?:is|are|was|were|equals|equal to|be)\b|'s):? |: ")
_PROSE = regex.compile(rf"(?!(?:{FUNCTIONS}|pi)$)[(\"]?(?:\p{{L}}[\p{{L}}'-]+|[aAI])[,.:;!)\"]*")
_ENDS_A_UNIT = regex.compile(
    r"(?i)(?:an?|the|of|in|on|at|for|from|by|with|as|to|and|is|are|was|were|each|that|which|when|after|this|it|left)\b"
)
_DELIBERATES = regex.compile(r"(?i)\b(?:wait|hmm+|alternatively|maybe|perhaps|let me|let's|I need|I think)\b")
_FINISHED = regex.compile(
    r"(?:[.!。\"”]|\\\]|\$\$|```|\*\*|\p{Lu}{3}|(?:^|\n|\. )(?:So|Therefore|Thus),? [\w ]+ (?:is|are) [\d.,]+)['\")*]*$"
)
_MOST_UNIT_WORDS = 3


@dataclass(frozen=True, slots=True)
class Answer:
    """A piece of a text that holds its final answer."""

    text: str
    start: int
    end: int
    place: str
    """Where it was found, in words that follow "found"."""
    delimited: bool = False
    """Whether the text marks both of its ends, so that nothing around it needs reading."""
    earlier: tuple[str, ...] = ()
    """What other boxes hold. They may be steps on the way, or other parts of the answer."""


def without_next_question(text: str, question: str) -> str:
    """The text up to where a model that was not stopped asks itself another question."""
    for match in islice(_NEXT_QUESTION.finditer(text), _MOST_OPENINGS):
        before, asked = text[: match.start()].rstrip(), (match["asked"] or "").strip(" *")
        if not before or before.endswith(":") or (asked and asked[:40] in question):
            continue
        if match["asked"] is None or marked_answer(before):
            return before
        # An answer may itself be a list of questions and answers, and then it opens with one.
        return before if _NEXT_ANSWER.search(text, match.end()) and "?" not in before else text
    return text


def marked_answer(text: str, depth: int = 0) -> Answer | None:
    """The last answer that is in a JSON field, tags or a box, or else after a closing phrase."""
    start = max(0, len(text) - _READ_FROM_THE_END)
    delimited = max(_delimited(text, start), key=lambda answer: answer.end, default=None)
    if delimited and not _SECOND_THOUGHTS.search(text, delimited.end):
        return _innermost(delimited, depth)
    announced = _announced(text, delimited.end if delimited else start)
    if announced and not _SECOND_THOUGHTS.search(text, announced.start):
        return _innermost(announced, depth)
    return None


def _innermost(outer: Answer, depth: int) -> Answer:
    """Tags may hold a whole solution that ends in a box."""
    inner = marked_answer(outer.text, depth + 1) if depth < _DEEPEST else None
    if inner is None:
        return outer
    start = min(outer.start + inner.start, outer.end)
    return replace(inner, start=start, end=min(outer.start + inner.end, outer.end))


def _delimited(text: str, start: int) -> Iterator[Answer]:
    """The answers in tags, the last in a JSON field, and the last in boxes."""
    if "</" in text or "<|" in text:
        for match in _TAG.finditer(text, start):
            if match["inner"].strip(" .\n"):
                yield Answer(match["inner"], match.start("inner"), match.end("inner"), "in tags", delimited=True)
    if fields := _last_matches(_FIELD, _FIELD_NAME, text, start):
        match = max(reversed(fields), key=lambda field: bool(field["final"]))
        value = _unescaped(match["inner"])
        value = _as_list(value) if match["nested"] else value
        yield Answer(value, match.start("inner"), match.end("inner"), "in a JSON field", delimited=True)
    if boxes := [box for box in _last_matches(_BOX, _BOX_NAME, text, start) if box["inner"].strip()]:
        yield _last_boxes(text, boxes)


def _last_matches(
    whole: "regex.Pattern[str]", opening: "regex.Pattern[str]", text: str, start: int
) -> list["regex.Match[str]"]:
    """Only the last few openings are followed, since each that is never closed is read to the end of the text."""
    found: list[regex.Match[str]] = []
    for place in [match.start() for match in opening.finditer(text, start)][-_MOST_OPENINGS:]:
        if (not found or place >= found[-1].end()) and (match := whole.match(text, place)):
            found.append(match)
    return found


def _unescaped(text: str) -> str:
    """Undo only those of JSON's escapes that LaTeX cannot mean, since models write both `\\\\frac` and `\\frac`."""
    unescaped: str = compiled(r'\\(["\\/])|\\u([0-9a-cA-CefEF][0-9a-fA-F]{3})|\\n(?![a-z])').sub(
        lambda match: match[1] or (chr(int(match[2], 16)) if match[2] else "\n"),
        text,
    )
    return unescaped


def _as_list(value: str) -> str:
    """JSON's arrays as a list of tuples, and its objects as equations."""
    listed: str = compiled(r'"\s*:').sub(" =", value[1:-1]).replace('"', "").strip()
    return listed.translate(str.maketrans("[]", "()")) if value[1:].lstrip()[:1] == "[" else listed or value


def _last_boxes(text: str, boxes: list["regex.Match[str]"]) -> Answer:
    """Boxes that follow closely on each other are the parts of one answer."""
    contents = [box[0][box[0].index("{") + 1 : -1].strip() for box in boxes]
    first = len(boxes) - 1
    while first:
        between = text[boxes[first - 1].end() : boxes[first].start()]
        words = compiled(r"\\[a-z]+|\b(?:and|or|respectively)\b").sub("", between)
        if len(between) > _BETWEEN_PARTS or compiled(r"\p{L}{2}|=\W*$(?<!\w\W*=\W*)").search(words):
            break
        first -= 1
    parts = list(dict.fromkeys(contents[first:]))
    earlier = tuple(content for content in dict.fromkeys(contents[:first]) if content not in parts)
    start = boxes[first].start("group") + 1 if first < len(boxes) - 1 else text.index("{", boxes[-1].start()) + 1
    return Answer(", ".join(parts), min(start, boxes[-1].end() - 1), boxes[-1].end() - 1, "in a box", True, earlier)


def _announced(text: str, start: int) -> Answer | None:
    """What follows the last closing phrase: its sentence, or the formula or list under it."""
    for match in reversed(list(_PHRASE.finditer(text, start))):
        if _DISOWNED.search(text[max(0, match.start() - 40) : match.start()]):
            continue
        rest = text[match.end() : match.end() + _LONGEST_ANSWER]
        begin = len(rest) - len(rest.lstrip(" \t\r\n:：…").removeprefix("... "))
        if display := _DISPLAY.match(rest, begin):
            end = display.end()
        elif spans := sentence_spans(line := rest[begin:].partition("\n")[0]):
            # "5! ways" and "b. the second" do not end at their marks.
            sentence = line[: spans[0][1]]
            goes_on = _LETTER_AND_STOP.fullmatch(sentence) or compiled(r"\d!$").search(sentence)
            _, stop = spans[1] if goes_on and len(spans) > 1 else spans[0]
            end = begin + stop
        else:
            continue
        place = f'after "{match[0].strip("*_# ") or match[0].strip()}"'
        return Answer(rest[begin:end], match.end() + begin, match.end() + end, place)
    return None


def unmarked_answer(text: str, question: str) -> Answer | None:
    """The sentence, or the bold words, in which the reply settles on its answer."""
    offset = max(0, len(text) - _CONCLUSION)
    spans = [(offset + start, offset + end) for start, end in sentence_spans(text[offset:])]
    if not spans or _SECOND_THOUGHTS.search(text, spans[-1][0]):
        return None
    bold = [match for match in _BOLD.finditer(text, offset) if match[1] not in question]
    # A reply may also open with its answer, if nothing else is in bold.
    telling = [spans[-1], spans[0]] if len(bold) == 1 and not offset else [spans[-1]]
    for start, end in telling:
        inside = [match for match in bold if start <= match.start() < end]
        context = text[start:end] if end == spans[-1][1] else text
        if len(inside) == 1 and not _QUALIFIED.search(context.replace(inside[0][0], "")):
            return Answer(inside[0][1], inside[0].start(1), inside[0].end(1), "in bold")
    if len(spans) == 1 and not offset:
        return Answer(text[slice(*spans[0])], *spans[0], "as the whole reply")
    if line := _LAST_LINE.search(text, offset):
        introduction = text[: line.start("answer")].rstrip(": \n*").rpartition("\n")[2]
        if not _QUALIFIED.search(introduction[-100:]):
            return Answer(line["answer"], line.start("answer"), line.end("answer"), "on the last line")
    for start, end in reversed(spans[-3:]):
        if _CONCLUDES.match(text, start):
            return Answer(text[start:end], start, end, "in the conclusion")
        if compiled(r"\d").search(text[start:end]) or _QUALIFIED.search(text, start, end):
            break
    return None


def stops_short(text: str) -> bool:
    """Whether it is a long deliberation that ends in the middle of a sentence."""
    if len(text) < _LONG_REASONING or _FINISHED.search(text[-200:].rstrip()):
        return False
    return len(_DELIBERATES.findall(text[-8 * _LONG_REASONING :])) > 3


@lru_cache(maxsize=64)
def stated_values(sentence: str) -> list[list[str]]:
    """Ways to read a tidy sentence as giving a value. Each is a list of every value that it then holds."""
    if len(sentence) > _LONGEST_SENTENCE or _QUALIFIED.search(sentence.replace("and a half", "")):
        return []
    readings = [_values(sentence)]
    if copulas := list(_COPULA.finditer(sentence)):
        head, tail = sentence[: copulas[-1].start()], sentence[copulas[-1].end() :]
        if len(copulas) == 1 or not compiled(r"\d|\b[B-J]\b").search(head):
            readings.insert(0, [*_values(head), bare(tail)])
    return readings


def _values(sentence: str) -> list[str]:
    """Each date, and each run of mathematics with the words of its unit."""
    found: list[str] = [match[0] for match in DATE.finditer(sentence)]
    words = in_digits(DATE.sub("then", sentence)).split()
    run: list[str] = []
    unit_words = 0
    for word, following in pairwise([*words, ""]):
        is_prose = bool(_PROSE.fullmatch(word))
        joins = word in ("and", "to", "minus", "negative", "plus") and not _PROSE.fullmatch(following or "end")
        in_unit = run and unit_words < _MOST_UNIT_WORDS and run[-1][-1] not in ",;:." and not _ENDS_A_UNIT.match(word)
        if not is_prose or (joins and (run or word not in ("and", "to"))):
            run, unit_words = [*run, word], 0
        elif in_unit:
            run, unit_words = [*run, word], unit_words + 1
        elif run:
            found.append(" ".join(run))
            run = []
    return [bare(value) for value in (*found, " ".join(run)) if compiled(r"[\d\\π]").search(value)]
