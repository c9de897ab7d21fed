import os
import random

import pytest

import textgauge as tg
from textgauge.metrics.lexical import wordnet

_PROSE = """The council agreed on Tuesday to close the old bridge, which had carried 12,000 cars a day since 1964.
Engineers' reports (published in May) found that its cables were rusting; repairs would cost $3.5 million.
"We are sorry," the mayor said, "but a temporary ferry is running & nobody will be stranded."
Shopkeepers on the east bank aren't convinced: their sales fell by 20-30% during the last closure.
A well-known charity hopes to reopen the crossing for walkers and cyclists, if the inspections allow it!"""


@pytest.fixture(scope="session")
def corpus():
    """Candidates and one to three references each: sentences with words dropped, swapped, moved and inflected."""
    generator, lines, vocabulary = random.Random(0), _PROSE.splitlines(), _PROSE.split()

    def reworded(text):
        words = text.split(" ")
        for _ in range(generator.randrange(7)):
            start, target = (generator.randrange(len(words)) for _ in range(2))
            taken = [words.pop(start) for _ in words[start : start + generator.randint(1, 3)]]
            given = generator.choice([taken, taken[1:], [generator.choice(vocabulary)], [taken[0].lower() + "s"]])
            words[target:target] = given or ["it"]
        return " ".join(words)

    texts = [" ".join(generator.sample(lines, generator.randint(1, 2))) for _ in range(24)]
    return list(map(reworded, texts)), [[reworded(text) for _ in range(generator.randint(1, 3))] for text in texts]


@pytest.fixture(scope="session")
def score():
    """A metric's corpus value, row values and warnings, less those on intervals. `part` picks one of several."""

    def run(spec, candidates, references, part=None, **options):
        result = tg.score(candidates, references, spec, **options)
        name = next(name for name in result.summary["scores"] if part is None or name.endswith(f".{part}"))
        warnings = "\n".join(text for text in result.summary["warnings"] if not text.startswith("Intervals"))
        return result.summary["scores"][name]["value"], result[name].tolist(), warnings

    return run


@pytest.fixture(autouse=True)
def installed_wordnet(monkeypatch):
    """Hide the machine's WordNet, and give where it is for the test that wants it."""
    place = next(filter(os.path.exists, wordnet._usual_places()), None)
    monkeypatch.delenv("WNSEARCHDIR", raising=False)
    monkeypatch.setattr(wordnet, "_usual_places", lambda: iter(()))
    return place
