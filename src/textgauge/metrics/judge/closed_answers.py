"""Answers from a closed set: the options of a multiple-choice question, yes or no, and refusals.

Trained models depend on how a question's options are found, since their inputs mark them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_uppercase

import regex

from textgauge.metrics.judge.compare import compare, text_key
from textgauge.metrics.judge.matching import AnswerMatch, Context
from textgauge.metrics.judge.notation import bare, compiled, tidy
from textgauge.metrics.text.english_words import words

_LABEL = regex.compile(r"(?<!\S)\(?([A-Za-z])(?:\)|[.:](?=\s))\s*")
_LETTERED = regex.compile(
    r"(?:(?i:option|choice) )?(?:\((?P<letter>[A-Za-z])\)|(?P<letter>[A-Za-z])\)"
    r"|(?P<initial>(?P<letter>[A-Z]))(?:[.:](?=\s)|\.?$))\s*(?P<text>.*)",
    regex.DOTALL,
)
_LETTER = regex.compile(
    r"""(?<=[(\[{*])[A-Za-z](?=[)\]}*])
    | (?<=^\W{0,3}|(?i:option|choice|letter|answer:|answer\ is)\ )[a-z](?=\W{0,3}$|[).,])
    | (?<![\w'’.°/\\^-])(?:[B-HJ-Z]|[AI](?!\ (?!(?:is|was|and|or|but|because|seems|fits|would|should|as)\b)[a-z\d]|['’])
        |(?<=(?i:option|choice|letter|answer)\ )[AI])(?![\w/^]|['’]\w|[-.]\w)
      (?<!\b(?<!(?i:option|choice|answer)\ )I(?=\ (?:was|would|should)))
    """,
    regex.VERBOSE,
)
_USUAL_LETTERS = ascii_uppercase[:10]
_ONE = r"(?:(?i:options?|choices?|letter|选项) ?)?[(\[]?(?P<letter>[A-Za-z])[)\]]?"
_LETTERS = regex.compile(
    rf"{_ONE}(?:(?:, ?(?:and |or )?| ?[&/和] ?| and | or | )(?:{_ONE}))*(?:选项)?"
    r"|(?P<letter>[A-J]){2,10}"
)
_LETTER_FIRST = regex.compile(
    r"(?:(?i:option|choice) )?(?:\((?P<letter>[A-Za-z])\)"
    r"|(?P<letter>[A-Z])(?:[).:]| -| (?=\(|because|since|is correct)))"
    r"(?P<rest>.*)",
    regex.DOTALL,
)
_OPENS_WITH_LETTER = regex.compile(r"(?:(?i:options?|choice) )?\(?[A-Za-z]\b")
_ANOTHER_LETTER = regex.compile(r"\([A-Ja-j]\)|(?:\bor|\band|[,;\n]) ?(?:option )?[A-J](?:[).:]|$)")
_YES = "yes|true|correct|yeah|yep|ja|oui|sí|sì|sim|tak|evet|да|ναι|نعم|हाँ|是的?|对|正确|はい|네|예"
_NO = "no|false|incorrect|nope|nein|non|não|nie|nee|hayır|нет|όχι|لا|नहीं|不是|否|错误?|いいえ|아니요"
_POLAR = regex.compile(rf"(?is)(?:(?P<yes>{_YES})|{_NO})(?:$|(?:[,.!:;\n]| -|—)(?! ?\d)(?P<rest>.*))")
_REVERSAL = regex.compile(rf"(?i)\b(?:but|however|actually|wait|although|depends|answer)\b|\b(?:{_YES}|{_NO})[,.!]")
_REFUSAL = regex.compile(
    r"""(?ix)\bI(?:\ really)?\ (?:do\ not|don't)\ (?:know|have\ (?:enough|sufficient|access|any|the|that|this))
    |\bI(?:\ have|'ve)\ no\ (?:idea|way|information)|^no\ idea
    |\bI(?:\ am|'m)\ (?:unable|not\ able)\ to|\bI\ (?:cannot|can't|can\ not|couldn't|could\ not)
        \ (?:answer|tell|say|help|determine|provide|find|assist)
    |\b(?:no|not\ enough|insufficient|isn't\ enough)\ (?:information|context|data)\b
    |\b(?:documents?|context|text|passages?|sources?)(?:\ provided)?\ (?:do(?:es)?\ not|do(?:es)?n't)
        \ (?:say|give|mention|contain|provide|specify|state|include)"""
)
_UNANSWERABLE = regex.compile(
    r"(?i)unanswerable|unknown|no answer|n/a|not (?:stated|given|mentioned|specified|available|provided|found)"
    r"|.*\b(?:cannot|can't) be (?:determined|answered).*"
)
_APOLOGY = regex.compile(r"(?i)[^.!?\n\d]*\b(?:sorry|unfortunately|afraid|question|AI|based on)\b[^.!?\n\d]*|[\w ]*")
_GOES_ON = regex.compile(r"(?i)[.!?;:\n]\s*\S|\b(?:but|though|however|probably|guess)\b")
_LONGEST_REFUSAL, _SHORT_REFERENCE = 300, 6


@dataclass(frozen=True)
class Choices:
    """A multiple-choice question, and the letter of its right option."""

    stem: str
    """The question without its options."""
    options: dict[str, str]
    """Each letter's text, which is empty where it is not known."""
    right: str

    def letters_in(self, text: str) -> Iterator[tuple[str, int]]:
        """Each letter that names an option, and where it stands."""
        for match in _LETTER.finditer(text):
            if match[0].upper() in self.options:
                yield match[0].upper(), match.start()


def find_choices(question: str, reference: str) -> Choices | None:
    """The question's options, if the reference is one of them: by its letter, its text, or both."""
    stem, options = split_options(question)
    reference = reference.strip()
    lettered = _LETTERED.fullmatch(reference.upper() if options and len(reference) == 1 else reference)
    letter = lettered["letter"].upper() if lettered else None
    # "E. coli" may be the text of option A.
    if lettered and letter in options and not (lettered["text"] and reference in options.values()):
        return Choices(stem, options, letter)
    same = [key for key, text in options.items() if text == reference]
    if not same and options and (keys := _keys(reference)):
        same = [key for key, text in options.items() if _keys(text) == keys]
    if same:
        return Choices(stem, options, same[0])
    # With no options to go by, "J. Smith" is a name.
    if lettered and letter and letter in _USUAL_LETTERS and not (lettered["initial"] and lettered["text"]):
        return Choices(question, dict.fromkeys(_USUAL_LETTERS, "") | {letter: lettered["text"]}, letter)
    return None


def _keys(text: str) -> list[str | float]:
    return [word.key for word in words(text)]


@lru_cache(maxsize=64)
def split_options(question: str) -> tuple[str, dict[str, str]]:
    """The question's stem and its options: the last run of labels from A on, at the starts of lines if any is."""
    labels = list(_LABEL.finditer(question))
    line_openers = [m for m in labels if question[max(0, m.start() - 8) : m.start()].rstrip(" \t")[-1:] in ("", "\n")]
    for candidates in (line_openers, labels):
        runs: list[list[regex.Match[str]]] = [[]]
        for match in candidates:
            place = ascii_uppercase.index(match[1].upper())
            if place == 0:
                runs.append([match])
            elif place == len(runs[-1]):
                runs[-1].append(match)
        if run := next((run for run in reversed(runs) if len(run) > 1), None):
            ends = [match.start() for match in run[1:]] + [len(question)]
            texts = [
                question[m.end() : end].strip().partition("\n")[0].strip() for m, end in zip(run, ends, strict=True)
            ]
            return question[: run[0].start()].strip(), dict(zip(ascii_uppercase, texts, strict=False))
    return question, {}


def compare_options(answer: str, reference: str, context: Context) -> AnswerMatch | None:
    """Compare the options that an answer picks, where the reference is one or more, by letter or by text."""
    options = split_options(context.question)[1]
    if not options and not _OPENS_WITH_LETTER.match(reference):
        return None
    choices = find_choices(context.question, reference)
    wanted = {choices.right} if choices else _letters(bare(reference), options)
    # "BED" is a word unless those are options, and "a, b" are variables.
    if not wanted or not (choices or wanted <= {*options} or compiled(r"[A-Z]\W+[A-Z]").search(reference)):
        return None
    answer = bare(answer)
    texts = {letter: bare(tidy(text)) for letter, text in options.items()}
    named = {letter for letter, text in texts.items() if text_key(text) == text_key(answer)}
    said = (named & wanted) or named
    if not said or len(answer.strip("()")) == 1:
        said = _letters(answer, options)
    if not said and (first := _LETTER_FIRST.fullmatch(answer)) and not _ANOTHER_LETTER.search(first["rest"]):
        said = {first["letter"].upper()} & {*(options or _USUAL_LETTERS)}
    if not said and len(wanted) == 1 and compiled(r"\d").search(answer):
        # Only an exact match picks an option, since its neighbours may be close.
        exact = Context(tolerance=0.0)
        said = {key for key, text in texts.items() if (one := compare(answer, text, exact)) and one.agrees}
        said = said if len(said) == 1 else set()
    if not said or (len(said) > 1 and answer.isalpha() and not said <= {*options}):
        return None
    hedged = len(said) > 1 and " or " in answer
    if said == wanted and not hedged:
        return AnswerMatch(True, "options")
    picked = (" or " if hedged else ", ").join(sorted(said))
    return AnswerMatch(False, "options", f"it picks {picked}, not {', '.join(sorted(wanted))}")


def _letters(text: str, options: dict[str, str]) -> set[str]:
    """The options' letters, where the text is nothing but such letters."""
    match = _LETTERS.fullmatch(text)
    letters = [letter.upper() for letter in match.captures("letter")] if match else []
    return {*letters} if {*letters} <= {*options, *_USUAL_LETTERS} and len({*letters}) == len(letters) else set()


def compare_yes_or_no(answer: str, reference: str) -> AnswerMatch | None:
    """Compare two answers that each open with yes or no, in any of the large languages."""
    said, wanted = _POLAR.fullmatch(answer), _POLAR.fullmatch({"T": "true", "F": "false"}.get(reference, reference))
    if not (said and wanted) or _REVERSAL.search(said["rest"] or "") or is_refusal(answer):
        return None
    if bool(said["yes"]) != bool(wanted["yes"]):
        return AnswerMatch(False, "yes or no", f"it says {'yes' if said['yes'] else 'no'}")
    # Where both give their grounds, those must agree too.
    return None if all((match["rest"] or "").strip() for match in (said, wanted)) else AnswerMatch(True, "yes or no")


@lru_cache(maxsize=64)
def is_refusal(text: str) -> bool:
    """Whether a short English reply declines, and offers no guess."""
    if len(text) > _LONGEST_REFUSAL or not (match := _REFUSAL.search(text)):
        return False
    before, after = text[: match.start()], text[match.end() :]
    return bool(_APOLOGY.fullmatch(before)) and not _GOES_ON.search(after)


def compare_refusal(reference: str) -> AnswerMatch | None:
    """Whether declining to answer agrees with this reference."""
    if is_refusal(reference) or _UNANSWERABLE.fullmatch(bare(reference)):
        return AnswerMatch(True, "refusals", "the reference has no answer either")
    # "None", or a longer reference, may itself say that nothing is known.
    if bare(reference).lower() == "none" or len(reference.split()) > _SHORT_REFERENCE:
        return None
    return AnswerMatch(False, "refusals", "the reference has an answer")
