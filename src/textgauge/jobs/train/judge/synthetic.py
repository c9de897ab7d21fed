"""Answers whose labels are known by construction: rewordings, swaps, negations, hedges and refusals."""

import random
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from itertools import combinations

from textgauge.core.segments import sentences
from textgauge.jobs.train.judge.variants import altered, negated, reworded
from textgauge.metrics.judge.choices import Choices, find_choices
from textgauge.metrics.judge.marks import find_marks, preselect
from textgauge.metrics.text.english_words import words
from textgauge.metrics.text.numerals import numerals

_PHRASES: dict[str, list[str]] = tomllib.loads(files(__package__).joinpath("phrases.toml").read_text(encoding="utf-8"))
_CLOSING = re.compile(r"\banswer\b|^A:|^####", re.IGNORECASE)
_NAME = re.compile(r"(?!.*\b(?:and|or)\b)[\w'-]+(?: [\w'-]+){0,2}")
_SHORT_WORDS, _SENTENCE_WORDS = 6, 30


@dataclass(frozen=True, slots=True)
class Case:
    """An answer to judge. Its label is None where only the question and references are known."""

    question: str
    candidate: str
    references: tuple[str, ...]
    label: float | None


class Synthesiser:
    """Makes cases for one side of a split, borrowing wrong answers from that side's other questions."""

    def __init__(self, groups: Sequence[Sequence[Case]], seed: int) -> None:
        self._groups, self._chance = groups, random.Random(seed)
        self._answers = defaultdict(list)
        for first, *_ in groups:
            for kind in (_kind(first), None):
                self._answers[kind].append(first.references[0])

    def cases(self, each: float) -> Iterator[Case]:
        """About `each` for every question, and more where a worked answer can be closed in other words."""
        for group in self._groups:
            for _ in range(int(each + self._chance.random())):
                case = self._chance.choice(group)
                made = [
                    self._chance.choices(*zip(*self._makers(), strict=True))[0](case, group)
                    or self._framed(case, group)
                ]
                for new in filter(None, [*made, self._closed_again(case), self._closed_again(case)]):
                    keep = self._chance.random() > 0.12 or find_choices(new.question, new.references[0])
                    yield new if keep else replace(new, question="")

    def _makers(self) -> list[tuple["_Maker", int]]:
        return [
            (self._framed, 56),
            (self._edited, 14),
            (self._against_sentence, 15),
            (self._yes_or_no, 12),
            (self._evasive, 12),
            (self._listed, 10),
        ]

    def _pool(self, case: Case) -> list[str]:
        """Other questions' answers, of the same kind where there are such."""
        return self._answers[_kind(case)] or self._answers[None]

    def _say(self, kind: str, a: str = "", b: str = "") -> str:
        x, y = self._chance.sample([a, b], 2)
        return self._chance.choice(_PHRASES[kind]).format(a=a, b=b, x=x, y=y, n=self._chance.randint(2, 99))

    def _settled(self, a: str, b: str) -> str:
        """Words that settle on `a`, and may bring up `b`."""
        shape = self._chance.choices(["plain", "contrasts", "before", "after"], [18, 26, 24, 32])[0]
        parts = [self._say("contrasts" if shape == "contrasts" else "settles", a, b)]
        if shape in ("before", "after"):
            parts.insert(shape == "after", self._say(shape, a, b))
        if self._chance.random() < 0.12:
            parts.append(self._say("asides"))
        return "".join(part + (" " if part.endswith((".", "!", "?", ")")) else "\n") for part in parts).strip()

    def _option(self, choices: Choices, letters: Sequence[str]) -> list[str]:
        known = all(0 < len(choices.options[letter].split()) <= _SHORT_WORDS for letter in letters)
        form = self._chance.choice([form for form in _PHRASES["options"] if known or "text" not in form])
        return [form.format(letter=letter, text=choices.options[letter].rstrip(".")) for letter in letters]

    def _right_and_wrong(self, case: Case, group: Sequence[Case]) -> tuple[Case, list[str]] | None:
        """The case with one reference; and a way to say it, then two wrong answers."""
        reference = self._chance.choice(case.references[:3])
        short = replace(case, question=_last_sentence(case), references=(reference,))
        if choices := find_choices(case.question, reference):
            others = [letter for letter in choices.options if letter != choices.right]
            return short, self._option(choices, [choices.right, *self._chance.choices(others, k=2)])
        given = [
            c.candidate.strip(" .") for c in group if c.label == 0 and 0 < len(c.candidate.split()) <= _SHORT_WORDS
        ]
        wrong = []
        for attempt in range(12):
            pool = self._pool(case) if attempt < 6 else self._answers[None]
            guess = (
                self._chance.choice(given)
                if given and not attempt
                else altered(reference, self._chance.choice(pool), self._chance)
            )
            if guess not in wrong and not any(_either_holds(guess, text) for text in case.references):
                wrong.append(guess)
            if len(wrong) == 2:
                break
        # Where the answer is yes or no, only one other can be wrong.
        return (short, [reworded(reference, case.question, self._chance), wrong[0], wrong[-1]]) if wrong else None

    def _framed(self, case: Case, group: Sequence[Case]) -> Case | None:
        if not (found := self._right_and_wrong(case, group)):
            return None
        short, answers = found
        a, b = self._chance.choices([(0, 1), (1, 0), (1, 2)], [50, 42, 8])[0]
        if len(answers[0].split()) > 2 * _SHORT_WORDS:
            return replace(short, candidate=answers[a], label=float(a == 0))
        return replace(short, candidate=self._settled(answers[a], answers[b]), label=float(a == 0))

    def _evasive(self, case: Case, group: Sequence[Case]) -> Case | None:
        if not (found := self._right_and_wrong(case, group)):
            return None
        short, (right, wrong, _) = found
        kind = self._chance.choices(["undecided", "denies", "refuses", "says_nothing", None], [28, 40, 12, 8, 12])[0]
        if kind:
            return replace(short, candidate=self._say(kind, right, wrong), label=0.0)
        refused = self._chance.random() < 0.5
        candidate = self._say("refuses" if refused else "settles", right)
        return Case(short.question, candidate, (self._say("unanswerable"),), float(refused))

    def _listed(self, case: Case, _: Sequence[Case]) -> Case | None:
        """Several answers as the reference, given in another order, in part, or with one that does not belong."""
        pool = [text for text in self._chance.choices(self._pool(case), k=12) if _NAME.fullmatch(text)]
        *wanted, stranger = [*dict.fromkeys(pool)][: self._chance.randint(3, 6)] or [""]
        if len(wanted) < 2 or any(_either_holds(a, b) for a, b in combinations([*wanted, stranger], 2)):
            return None
        options = [wanted, wanted[1:], [*wanted[1:], stranger], [*wanted, stranger]]
        said = self._chance.choices(options, [45, 25, 20, 10])[0]
        listed = self._join(self._chance.sample(said, len(said)))
        candidate = self._say("lists", listed) if "\n" not in listed else listed
        return Case(self._say("asks_for_all"), candidate, (self._join(wanted),), float(said is wanted))

    def _join(self, items: Sequence[str]) -> str:
        forms = [
            ", ".join(items),
            " and ".join(filter(None, [", ".join(items[:-1]), items[-1]])),
            "; ".join(items),
            "\n".join(f"- {item}" for item in items),
            "\n".join(f"{n}. {item}" for n, item in enumerate(items, 1)),
        ]
        return self._chance.choices(forms, [25, 50, 5, 10, 10])[0]

    def _edited(self, case: Case, group: Sequence[Case]) -> Case | None:
        """A right answer in someone's own sentence, with the answer swapped, reworded or denied."""
        statement, found = self._statement(group), self._right_and_wrong(case, group)
        if not (statement and found):
            return None
        sentence, reference, (start, end) = statement
        denied = negated(sentence, self._chance)
        options = [(found[1][1], 0.0), (reworded(reference, case.question, self._chance), 1.0)]
        edits = [(sentence[:start] + answer + sentence[end:], label) for answer, label in options]
        candidate, label = self._chance.choice([*edits, *([(denied, 0.0)] if denied else [])])
        return Case(case.question, candidate, (reference,), label)

    def _against_sentence(self, case: Case, group: Sequence[Case]) -> Case | None:
        """A whole sentence as the reference."""
        first, second = self._statement(group), self._statement(group)
        if not (first and second) or first[1] != second[1]:
            return None
        pairs = [(second[0], first[0], 1.0), (first[1], first[0], 1.0)]
        pairs += [(c.candidate, first[0], 0.0) for c in group if c.label == 0][:1]
        if (denied := negated(first[0], self._chance)) and (also := negated(second[0], self._chance)):
            pairs += [(also, first[0], 0.0), (second[0], denied, 0.0), (also, denied, 1.0)]
        if found := self._right_and_wrong(case, group):
            pairs.append((second[0][: second[2][0]] + found[1][1] + second[0][second[2][1] :], first[0], 0.0))
        candidate, reference, label = self._chance.choice(pairs)
        return Case(case.question if self._chance.random() < 0.6 else "", candidate, (reference,), label)

    def _yes_or_no(self, _: Case, group: Sequence[Case]) -> Case | None:
        if not (statement := self._statement(group)):
            return None
        sentence, (truth, said) = statement[0], self._chance.choices(["yes", "no"], k=2)
        if self._chance.random() < 0.25:
            refusal = self._say("refuses")
            return Case(f"Is it true that {sentence.rstrip('.')}?", refusal, (truth.title(),), 0.0)
        candidate = self._say(said)
        if (denied := negated(sentence, self._chance)) and self._chance.random() < 0.4:
            candidate = f"{self._chance.choice(['', candidate])} {sentence if said == 'yes' else denied}".strip()
        reference = self._chance.choice([truth, truth.title(), str(truth == "yes")])
        return Case(f"Is it true that {sentence.rstrip('.')}?", candidate, (reference,), float(truth == said))

    def _statement(self, group: Sequence[Case]) -> tuple[str, str, tuple[int, int]] | None:
        """A sentence that was labelled right, the reference that it mentions once, and where."""
        found = []
        for case in group:
            if case.label == 1 and not find_choices(case.question, case.references[0]):
                sentence = next(iter(sentences(case.candidate)), "")
                (reference,) = preselect(sentence, case.references, 1)
                mentions = find_marks(sentence, reference).mentions
                if len(mentions) == 1 and len(reference.split()) + 2 < len(sentence.split()) <= _SENTENCE_WORDS:
                    found.append((sentence, reference, mentions[0]))
        return self._chance.choice(found) if found else None

    def _closed_again(self, case: Case) -> Case | None:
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


_Maker = Callable[[Case, Sequence[Case]], Case | None]


def _kind(case: Case) -> tuple[str, bool, bool]:
    """Questions of one kind have answers that could be mistaken for each other."""
    asking = re.search(r"\b(who|when|where|how \w+|which \w+|what)\b", case.question.lower())
    reference = case.references[0]
    return asking[0] if asking else "", reference[:1].isupper(), any(map(str.isdigit, reference))


def _last_sentence(case: Case) -> str:
    """The question without its preamble, which costs time and teaches nothing here. Its options stay."""
    choices = find_choices(case.question, case.references[0])
    stem = choices.stem if choices else case.question
    return "".join(sentences(stem)[-1:]) + case.question.strip().removeprefix(stem.strip())


def _either_holds(first: str, second: str) -> bool:
    one, other = ({word.key for word in words(text) if word.has_content} for text in (first, second))
    return one <= other or other <= one


def _numbers(text: str) -> list[str]:
    return [f"{numeral.value:.12g}" for numeral in numerals(text) if not numeral.spelt]
