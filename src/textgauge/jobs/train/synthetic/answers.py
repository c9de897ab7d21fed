"""Answers whose labels are known by construction: rewordings, swaps, negations, hedges and refusals."""

import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import combinations
from typing import NamedTuple

from textgauge.core.segments import Span, sentences
from textgauge.jobs.train.synthetic.variants import altered, negated, reworded
from textgauge.metrics.judge.closed_answers import Choices, find_choices
from textgauge.metrics.judge.marks import find_marks, preselect
from textgauge.metrics.text.english_words import words
from textgauge.metrics.text.numerals import numerals

_PHRASES: dict[str, list[str]] = tomllib.loads(files(__package__).joinpath("phrases.toml").read_text(encoding="utf-8"))
_CLOSING = re.compile(r"\banswer\b|^A:|^####", re.IGNORECASE)
_NAME = re.compile(r"(?!.*\b(?:and|or)\b)[\w'-]+(?: [\w'-]+){0,2}")
_SHORT_WORDS, _SENTENCE_WORDS = 6, 30


@dataclass(frozen=True, slots=True)
class JudgeCase:
    """An answer to judge. Its label is None where only the question and references are known."""

    question: str
    candidate: str
    references: tuple[str, ...]
    label: float | None


class _Statement(NamedTuple):
    """A sentence that was labelled right, and that mentions a reference once."""

    sentence: str
    reference: str
    mention: Span

    def answering(self, answer: str) -> str:
        """The sentence with another answer in place of the reference."""
        start, end = self.mention
        return self.sentence[:start] + answer + self.sentence[end:]


class _Answers(NamedTuple):
    """A case with one reference and a short question, a way to say that reference, and two wrong answers."""

    case: JudgeCase
    right: str
    wrong: str
    also_wrong: str


class Synthesiser:
    """Makes cases for one side of a split, borrowing wrong answers from that side's other questions."""

    def __init__(self, groups: Sequence[Sequence[JudgeCase]], seed: int) -> None:
        self._groups, self._chance = groups, random.Random(seed)
        self._answers = defaultdict(list)
        for first, *_ in groups:
            for kind in (_kind(first), None):
                self._answers[kind].append(first.references[0])

    def cases(self, each: float) -> Iterator[JudgeCase]:
        """About `each` for every question, and more where a worked answer can be closed in other words."""
        makers: dict[Callable[[JudgeCase, Sequence[JudgeCase]], JudgeCase | None], int] = {
            self._framed: 56,
            self._edited: 14,
            self._against_sentence: 15,
            self._yes_or_no: 12,
            self._evasive: 12,
            self._listed: 10,
        }
        for group in self._groups:
            for _ in range(int(each + self._chance.random())):
                case = self._chance.choice(group)
                (make,) = self._chance.choices(list(makers), list(makers.values()))
                made = make(case, group) or self._framed(case, group)
                for new in filter(None, [made, self._closed_again(case), self._closed_again(case)]):
                    keep = self._chance.random() > 0.12 or find_choices(new.question, new.references[0])
                    yield new if keep else replace(new, question="")

    def _pool(self, case: JudgeCase) -> list[str]:
        """Other questions' answers, of the same kind where there are such."""
        return self._answers[_kind(case)] or self._answers[None]

    def _say(self, kind: str, a: str = "", b: str = "") -> str:
        """One of the phrases of that kind, filled in."""
        x, y = self._chance.sample([a, b], 2)
        return self._chance.choice(_PHRASES[kind]).format(a=a, b=b, x=x, y=y, n=self._chance.randint(2, 99))

    def _settled(self, a: str, b: str) -> str:
        """Words that settle on `a`, and may bring up `b`."""
        shape = self._chance.choices(["plain", "contrasts", "before", "after"], [18, 26, 24, 32])[0]
        parts = [self._say("contrasts" if shape == "contrasts" else "settles", a, b)]
        if shape == "before":
            parts.insert(0, self._say(shape, a, b))
        elif shape == "after":
            parts.append(self._say(shape, a, b))
        if self._chance.random() < 0.12:
            parts.append(self._say("asides"))
        return "".join(part + (" " if part.endswith((".", "!", "?", ")")) else "\n") for part in parts).strip()

    def _option(self, choices: Choices, letters: Sequence[str]) -> list[str]:
        """Those options, all written in one way."""
        known = all(0 < len(choices.options[letter].split()) <= _SHORT_WORDS for letter in letters)
        form = self._chance.choice([form for form in _PHRASES["options"] if known or "text" not in form])
        return [form.format(letter=letter, text=choices.options[letter].rstrip(".")) for letter in letters]

    def _right_and_wrong(self, case: JudgeCase, group: Sequence[JudgeCase]) -> _Answers | None:
        reference = self._chance.choice(case.references[:3])
        short = replace(case, question=_last_sentence(case), references=(reference,))
        if choices := find_choices(case.question, reference):
            others = [letter for letter in choices.options if letter != choices.right]
            return _Answers(short, *self._option(choices, [choices.right, *self._chance.choices(others, k=2)]))
        given = [
            c.candidate.strip(" .") for c in group if c.label == 0 and 0 < len(c.candidate.split()) <= _SHORT_WORDS
        ]
        wrong = []
        for attempt in range(12):
            pool = self._pool(case) if attempt < 6 else self._answers[None]
            if given and not attempt:
                guess = self._chance.choice(given)
            else:
                guess = altered(reference, self._chance.choice(pool), self._chance)
            if guess not in wrong and not any(_either_holds(guess, text) for text in case.references):
                wrong.append(guess)
            if len(wrong) == 2:
                break
        # Where the answer is yes or no, only one other can be wrong.
        return _Answers(short, reworded(reference, case.question, self._chance), wrong[0], wrong[-1]) if wrong else None

    def _framed(self, case: JudgeCase, group: Sequence[JudgeCase]) -> JudgeCase | None:
        """A reply that settles on one answer, right or wrong, and may bring up another."""
        if not (found := self._right_and_wrong(case, group)):
            return None
        short, *answers = found
        a, b = self._chance.choices([(0, 1), (1, 0), (1, 2)], [50, 42, 8])[0]
        if len(answers[0].split()) > 2 * _SHORT_WORDS:
            return replace(short, candidate=answers[a], label=float(a == 0))
        return replace(short, candidate=self._settled(answers[a], answers[b]), label=float(a == 0))

    def _evasive(self, case: JudgeCase, group: Sequence[JudgeCase]) -> JudgeCase | None:
        """A reply that hedges, denies or refuses. Refusing is right where the reference has no answer either."""
        if not (found := self._right_and_wrong(case, group)):
            return None
        short, right, wrong, _ = found
        kind = self._chance.choices(["undecided", "denies", "refuses", "says_nothing", None], [28, 40, 12, 8, 12])[0]
        if kind:
            return replace(short, candidate=self._say(kind, right, wrong), label=0.0)
        refused = self._chance.random() < 0.5
        candidate = self._say("refuses" if refused else "settles", right)
        return JudgeCase(short.question, candidate, (self._say("unanswerable"),), float(refused))

    def _listed(self, case: JudgeCase, _: Sequence[JudgeCase]) -> JudgeCase | None:
        """Several answers as the reference, given in another order, in part, or with one that does not belong."""
        pool = [text for text in self._chance.choices(self._pool(case), k=12) if _NAME.fullmatch(text)]
        *wanted, stranger = [*dict.fromkeys(pool)][: self._chance.randint(3, 6)] or [""]
        if len(wanted) < 2 or any(_either_holds(a, b) for a, b in combinations([*wanted, stranger], 2)):
            return None
        options = [wanted, wanted[1:], [*wanted[1:], stranger], [*wanted, stranger]]
        said = self._chance.choices(options, [45, 25, 20, 10])[0]
        listed = self._join(self._chance.sample(said, len(said)))
        candidate = self._say("lists", listed) if "\n" not in listed else listed
        return JudgeCase(self._say("asks_for_all"), candidate, (self._join(wanted),), float(said is wanted))

    def _join(self, items: Sequence[str]) -> str:
        forms = [
            ", ".join(items),
            " and ".join(filter(None, [", ".join(items[:-1]), items[-1]])),
            "; ".join(items),
            "\n".join(f"- {item}" for item in items),
            "\n".join(f"{n}. {item}" for n, item in enumerate(items, 1)),
        ]
        return self._chance.choices(forms, [25, 50, 5, 10, 10])[0]

    def _edited(self, case: JudgeCase, group: Sequence[JudgeCase]) -> JudgeCase | None:
        """A right answer in someone's own sentence, with the answer swapped, reworded or denied."""
        statement, found = self._statement(group), self._right_and_wrong(case, group)
        if not (statement and found):
            return None
        denied = negated(statement.sentence, self._chance)
        right = reworded(statement.reference, case.question, self._chance)
        edits = [(statement.answering(found.wrong), 0.0), (statement.answering(right), 1.0)]
        if denied:
            edits.append((denied, 0.0))
        candidate, label = self._chance.choice(edits)
        return JudgeCase(case.question, candidate, (statement.reference,), label)

    def _against_sentence(self, case: JudgeCase, group: Sequence[JudgeCase]) -> JudgeCase | None:
        """A whole sentence as the reference."""
        first, second = self._statement(group), self._statement(group)
        if not (first and second) or first.reference != second.reference:
            return None
        pairs = [(second.sentence, first.sentence, 1.0), (first.reference, first.sentence, 1.0)]
        pairs += [(c.candidate, first.sentence, 0.0) for c in group if c.label == 0][:1]
        if (denied := negated(first.sentence, self._chance)) and (also := negated(second.sentence, self._chance)):
            pairs += [(also, first.sentence, 0.0), (second.sentence, denied, 0.0), (also, denied, 1.0)]
        if found := self._right_and_wrong(case, group):
            pairs.append((second.answering(found.wrong), first.sentence, 0.0))
        candidate, reference, label = self._chance.choice(pairs)
        return JudgeCase(case.question if self._chance.random() < 0.6 else "", candidate, (reference,), label)

    def _yes_or_no(self, _: JudgeCase, group: Sequence[JudgeCase]) -> JudgeCase | None:
        """A statement turned into a question, with a reply that agrees with the reference or does not."""
        if not (statement := self._statement(group)):
            return None
        sentence = statement.sentence
        truth, said = self._chance.choices(["yes", "no"], k=2)
        if self._chance.random() < 0.25:
            refusal = self._say("refuses")
            return JudgeCase(f"Is it true that {sentence.rstrip('.')}?", refusal, (truth.title(),), 0.0)
        candidate = self._say(said)
        if (denied := negated(sentence, self._chance)) and self._chance.random() < 0.4:
            candidate = f"{self._chance.choice(['', candidate])} {sentence if said == 'yes' else denied}".strip()
        reference = self._chance.choice([truth, truth.title(), str(truth == "yes")])
        return JudgeCase(f"Is it true that {sentence.rstrip('.')}?", candidate, (reference,), float(truth == said))

    def _statement(self, group: Sequence[JudgeCase]) -> _Statement | None:
        found = []
        for case in group:
            if case.label == 1 and not find_choices(case.question, case.references[0]):
                sentence = next(iter(sentences(case.candidate)), "")
                (reference,) = preselect(sentence, case.references, 1)
                mentions = find_marks(sentence, reference).mentions
                if len(mentions) == 1 and len(reference.split()) + 2 < len(sentence.split()) <= _SENTENCE_WORDS:
                    found.append(_Statement(sentence, reference, mentions[0]))
        return self._chance.choice(found) if found else None

    def _closed_again(self, case: JudgeCase) -> JudgeCase | None:
        """The end of some working, and then its own number or option in other words."""
        *working, last = sentences(case.candidate) or [""]
        if case.label is None or not (working and _CLOSING.search(last)):
            return None
        reference = case.references[0]
        working = [sentence for sentence in working if not _CLOSING.search(sentence)][-self._chance.randint(1, 2) :]
        if choices := find_choices(case.question, reference):
            said, right, others = [letter for letter, _ in choices.letters_in(last)], choices.right, [*choices.options]
        elif len(found := list(numerals(reference))) == 1:
            said, right = _numbers(last), f"{found[0].value:.12g}"
            others = [*_numbers(" ".join(working)), altered(right, right, self._chance)]
        else:
            return None
        others = [other for other in others if other not in said]
        if len(said) != 1 or (said[0] == right) != case.label or not others:
            return None
        pair = [said[0], right if not case.label and self._chance.random() < 0.75 else self._chance.choice(others)]
        closing = self._settled(*(self._option(choices, pair) if choices else pair))
        return replace(case, question=_last_sentence(case), candidate=" ".join([*working, closing]))


def _kind(case: JudgeCase) -> tuple[str, bool, bool]:
    """Questions of one kind have answers that could be mistaken for each other."""
    asking = re.search(r"\b(who|when|where|how \w+|which \w+|what)\b", case.question.lower())
    reference = case.references[0]
    return asking[0] if asking else "", reference[:1].isupper(), any(map(str.isdigit, reference))


def _last_sentence(case: JudgeCase) -> str:
    """The question without its preamble, which costs time and teaches nothing here. Its options stay."""
    choices = find_choices(case.question, case.references[0])
    stem = choices.stem if choices else case.question
    return "".join(sentences(stem)[-1:]) + case.question.strip().removeprefix(stem.strip())


def _either_holds(first: str, second: str) -> bool:
    """Whether either text has all the content words of the other."""
    one, other = ({word.key for word in words(text) if word.has_content} for text in (first, second))
    return one <= other or other <= one


def _numbers(text: str) -> list[str]:
    return [f"{numeral.value:.12g}" for numeral in numerals(text) if not numeral.spelt]
