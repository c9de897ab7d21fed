"""The language of a text or of a corpus, by py3langid.

Names, numbers and code belong to no language, so they are taken out first, and a text with too little else has none.
"""

import heapq
import random
import re
import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

import regex

from textgauge.core.rows import Row

T = TypeVar("T")

MIXED = "mul"
"""ISO 639's code for texts in several languages."""

_CHARACTERS_READ = 1000
_ROWS_SAMPLED = 200
_LEAST_WORDS = 3
_LONGEST_PARTICLE = 3
_LIKELY, _SURE = 0.4, 0.8
_ODDS_AGAINST_ENGLISH = 10
_MINORITY = 0.2
"""The share of a corpus that may be in other languages than the one it is said to be in."""

# Other spellings of a code, and varieties that the detector tells apart and no model or tokeniser does.
_SAME_AS = {
    alias: code
    for code, aliases in {
        "en": "eng pcm",
        "zh": "zho chi cmn cn wuu yue",
        "ja": "jpn jp",
        "ko": "kor",
        "th": "tha",
        "tr": "tur",
        "ar": "ara ary arz",
    }.items()
    for alias in aliases.split()
}
_MARKUP = re.compile(r"(?s)```.*?(?:```|\Z)|`[^`\n]*`|\$\$.*?\$\$|\\[(\[].*?\\[)\]]|</?\w[^<>\n]*>|https?://\S+")
_CODE_LINE = re.compile(r"(?m)^(?=[ -~\t]*$).*(?:[{};]\s*$|\w\(.*\):?\s*$|\w\s*[-+*/<>!=]?=\s*\S).*")
_SENTENCE_END = re.compile(r"\w\w[.!?](?!\w)")
_WORD = regex.compile(
    r"(?<![^\s\"'(*‘“„«¿¡])(\p{Latin}[\p{Latin}\p{M}'’-]*+)(?=[.,;:!?\"')*’”“»…]*+(?:\s|\Z))"
    r"|(\p{Greek}{3}[\p{Greek}\p{M}]*|[[\p{L}--[\p{Latin}\p{Greek}\p{Common}]][\p{M}ー]]+)",
    regex.V1,
)
_ONLY_ENGLISH = frozenset(
    "the and with that this these those you your they their she his it its from which what who where when there than "
    "then were been would could should about into does did down out our how why yes some any after before only "
    "very much because please cannot through against many other each them two three between during without "
    "day days week weeks year years hours people take takes know knows need needs said says thanks".split()
)
# Common English words, by the other languages in which they are common too.
_ALSO_ENGLISH = {
    "nl af": "is in of was we me over had as by my",
    "de": "in an am was will so also",
    "da no sv": "for at to have her i in by be over",
    "es ca": "a no has he me i on can",
    "fr": "a on as or but me",
    "it ro": "a in i no me are an am or",
    "pt": "a as do no me for",
    "pl cs hr": "a to on do by i my no me one",
    "fi et": "on me he no must",
    "tr": "not her on an at can",
    "hu": "a be most",
}
_SHARED_WORDS = [frozenset(words.split()) for words in _ALSO_ENGLISH.values()]
_ANY_SHARED_WORD = frozenset[str]().union(*_SHARED_WORDS)
_WORDS_FOR_ONE_ENGLISH, _WORDS_FOR_ONE_SHARED = 12, 6
_NOT_IN_ENGLISH = re.compile("[^\0-\x7fàâçèéêëîïñôûœāēīōū’]")
"""A letter that English lacks, apart from `_LOANWORDS`. It has those of café, jalapeño, œuvre and shōgun."""
_LOANWORDS = frozenset(
    "açaí ångström bánh döner doppelgänger encyclopædia föhn fräulein führer "
    "gemütlichkeit glögg glühwein gödel jamón kölsch mediæval mì möbius müesli phở ragù röntgen rösti "
    "schrödinger smörgåsbord spätzle tiramisù über coöperate coördinate".split()
)
_LOADING = threading.Lock()


class _Words(NamedTuple):
    """The words of a text in its main script, without code."""

    every: str
    ordinary: str
    """In Latin script, only those without a capital, as the others may be names."""
    latin: bool = True
    term: bool = False
    """Whether it may be one name or term, as "Vincent van der Berg" and "chili con carne" are in any language."""


def language_code(tag: str) -> str:
    """A language tag without its region or script: zh for zh-CN."""
    code = re.split("[-_]", tag.strip().lower())[0]
    return _SAME_AS.get(code, code)


def detect_language(text: str) -> str | None:
    """The text's ISO 639 code, or None if it has too few ordinary words to tell."""
    words = _words(text[:_CHARACTERS_READ])
    # In another script, even one name is not English.
    return _language_of(words) or (None if words.latin else _likeliest(words.every)[0])


def sample_rows(corpus: Iterable[Row]) -> list[Row]:
    """Enough rows to tell the language by."""
    quickly = getattr(corpus, "random_rows", None)
    return quickly(_ROWS_SAMPLED) if quickly else _sample(corpus)


def corpus_language(rows: Iterable[Sequence[str]]) -> str | None:
    """The language of rows, each given as its texts, the most telling first. `MIXED` if no one language prevails.

    None if few rows have a language at all. Of many rows, only a sample is read.
    """
    sample, votes, doubtful = _sample(rows), Counter[str](), []
    for texts in sample:
        telling = (words for text in texts if (words := _words(text[:_CHARACTERS_READ])).ordinary)
        if (first := next(telling, None)) and _is_plainly_english(first):
            votes["en"] += 1
        elif first:
            others = (_words(text[:_CHARACTERS_READ]) for text in texts)
            doubtful.append([first, *(words for words in others if words != first)])
    if len(doubtful) > _MINORITY * len(sample):
        found = [next(filter(None, map(_language_of, texts)), None) for texts in doubtful]
        votes.update(filter(None, found))
        votes += _votes_of_phrases([texts for texts, code in zip(doubtful, found, strict=True) if not code])
    if votes.total() - votes["en"] <= _MINORITY * len(sample):
        return "en" if votes["en"] else None
    ((commonest, count),) = votes.most_common(1)
    return commonest if count >= (1 - _MINORITY) * votes.total() else MIXED


def language_notes(**texts: str) -> list[str]:
    """Notes for a row that an English model scored, if any of its texts is in another language."""
    foreign = [role for role, text in texts.items() if detect_language(text) not in (None, "en")]
    return [f"{role} does not look like English, which the model is for" for role in foreign]


def language_warnings(label: str, lang: str | None) -> list[str]:
    """A warning for a run of an English model, if the user has stated another language."""
    if language_code(lang or "en") == "en":
        return []
    return [f"{label} is for English, and the language is {lang}. Check it against people before you rely on it."]


def _votes_of_phrases(rows: Sequence[Sequence[_Words]]) -> Counter[str]:
    """The languages of rows whose texts are each too short to have one. Many such phrases show theirs together."""
    votes = Counter[str]()
    for latin in (True, False):
        phrases = [(first, others) for first, *others in rows if first.latin == latin and not _may_be_a_name(first)]
        if code := detect_language(" ".join(words.ordinary for words, _ in phrases)):
            votes[code] += len(phrases)
            continue
        # A lone phrase is foreign if its spelling says so. Which language it is may still be unclear.
        for words, others in phrases:
            if _has_foreign_spelling(words, others):
                code, chance = _likeliest(words.every)
                votes[code if chance >= _SURE else MIXED] += 1
    return votes


def _has_foreign_spelling(phrase: _Words, others: Sequence[_Words]) -> bool:
    """Whether one of its words has a letter that English lacks, and is neither a loanword nor a name.

    References are often in lower case, as "são paulo" is, so a name is known by its capital in the row's other texts.
    """
    if phrase.ordinary.isascii():
        return False
    names = {word.lower() for other in others for word in other.every.split() if not word.islower()}
    # NFKC takes apart a ligature such as the fi of text from a PDF.
    for word in unicodedata.normalize("NFKC", phrase.ordinary).split():
        for part in re.split("['’-]", word):
            is_loanword = part in _LOANWORDS or part.removesuffix("s") in _LOANWORDS
            if _NOT_IN_ENGLISH.search(part) and not is_loanword and word not in names:
                return True
    return False


def _sample(items: Iterable[T]) -> list[T]:
    """A fixed sample from the whole input, since a file may be sorted by language."""
    draw = random.Random(0).random
    return heapq.nsmallest(_ROWS_SAMPLED, items, key=lambda _: draw())


@lru_cache(maxsize=1024)
def _words(text: str) -> _Words:
    text = unicodedata.normalize("NFC", _CODE_LINE.sub(" ", _MARKUP.sub(" ", text)))
    found = _WORD.findall(text)
    latin, other = [word for word, _ in found if word], " ".join([word for _, word in found if word])
    ordinary = " ".join(filter(str.islower, latin))
    # In bytes, since one character of Chinese says as much as several letters.
    if len(other.encode()) > max(2 * len(ordinary), sum(map(len, latin)) // 2):
        return _Words(other, other, latin=False)
    short = len(latin) <= _LEAST_WORDS or all(len(word) <= _LONGEST_PARTICLE for word in ordinary.split())
    return _Words(" ".join(latin), ordinary, term=short and not _SENTENCE_END.search(text))


def _may_be_a_name(words: _Words) -> bool:
    """Whether its only words without a capital are as short as the particles of "Vincent van der Berg"."""
    return words.every != words.ordinary and all(len(word) <= _LONGEST_PARTICLE for word in words.ordinary.split())


def _is_plainly_english(words: _Words) -> bool:
    """Whether its common words show it to be English. That spares the detector, which takes 0.4 s to load."""
    each = words.every.lower().split()
    if _WORDS_FOR_ONE_ENGLISH * sum(map(_ONLY_ENGLISH.__contains__, each)) >= len(each) > 0:
        return True
    # Dutch has "is" and "in", and Italian has "in" and "a", but only English has all three.
    shared = list(filter(_ANY_SHARED_WORD.__contains__, each))
    if not words.ordinary.isascii() or _WORDS_FOR_ONE_SHARED * len(shared) < len(each):
        return False
    return not any(language.issuperset(shared) for language in _SHARED_WORDS)


@lru_cache(maxsize=1024)
def _language_of(words: _Words) -> str | None:
    """The language of the words, or None where the detector is not sure enough."""
    if not words.latin:
        code, chance = _likeliest(words.every)
        return code if chance >= _SURE else None
    ordinary = len(words.ordinary.split())
    if ordinary and _is_plainly_english(words):
        return "en"
    if words.term or ordinary < 2 or len(words.every.split()) < _LEAST_WORDS:
        return None
    code, chance = _likeliest(words.ordinary)
    if ordinary >= _LEAST_WORDS and chance >= (_LIKELY if code == "en" else _SURE):
        return code
    # German writes its nouns as names, so they count too, where the other words agree with them.
    code, chance = _likeliest(words.every)
    chances = _chances(words.ordinary)
    odds = 1 if chance >= _SURE else _ODDS_AGAINST_ENGLISH
    return code if chance >= _LIKELY and chances[code] >= odds * chances["en"] else None


def _likeliest(words: str) -> tuple[str, float]:
    return max(_chances(words).items(), key=itemgetter(1))


@lru_cache(maxsize=16)
def _chances(words: str) -> dict[str, float]:
    with _LOADING:
        detector = _detector()
    chances = defaultdict[str, float](float)
    for code, chance in detector.rank(words):
        # zxx is no language, and Latin is far more often the jargon of another.
        if code not in ("zxx", "la"):
            chances[_SAME_AS.get(code, code)] += chance
    return chances


@cache
def _detector() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
