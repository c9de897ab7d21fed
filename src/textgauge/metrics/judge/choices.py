"""Multiple choice: a question's options, which of them is right, and where an answer names one by its letter."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_uppercase

import regex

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
