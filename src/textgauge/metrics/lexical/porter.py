"""Porter's stemmer (1980) for English, with the departures that NLTK makes, since ROUGE and METEOR are scored by it."""

from functools import lru_cache

_LONGEST_CACHED_WORD = 50
"""Without spaces a word may be a whole text, which the cache should not keep."""
_IRREGULAR = {
    **{word: word for word in ("sky", "news", "inning", "outing", "canning", "howe", "proceed", "exceed", "succeed")},
    **{word + "s": word for word in ("inning", "outing", "canning")},
    **{"skies": "sky", "dying": "die", "lying": "lie", "tying": "tie"},
}
_DOUBLE_SUFFIXES = {
    **{"ational": "ate", "tional": "tion", "enci": "ence", "anci": "ance", "izer": "ize", "bli": "ble"},
    **{"entli": "ent", "eli": "e", "ousli": "ous", "fulli": "ful", "ization": "ize", "ation": "ate", "ator": "ate"},
    **{"alism": "al", "iveness": "ive", "fulness": "ful", "ousness": "ous", "aliti": "al", "iviti": "ive"},
    **{"biliti": "ble"},
}
_DERIVING_SUFFIXES = {"icate": "ic", "ative": "", "alize": "al", "iciti": "ic", "ical": "ic", "ful": "", "ness": ""}
_LAST_SUFFIXES = {
    **dict.fromkeys(("al", "ance", "ence", "er", "ic", "able", "ible", "ant", "ement", "ment", "ent"), ""),
    **dict.fromkeys(("ou", "ism", "ate", "iti", "ous", "ive", "ize"), ""),
}


def stem(word: str) -> str:
    """The stem of a word in lower case."""
    return _stem(word) if len(word) <= _LONGEST_CACHED_WORD else _stem.__wrapped__(word)


@lru_cache(maxsize=1 << 15)
def _stem(word: str) -> str:
    if word in _IRREGULAR or len(word) <= 2:
        return _IRREGULAR.get(word, word)
    word = _without_tense(_singular(word))
    if word.endswith("y") and len(word) > 2 and _shape(word)[-2] == "c":
        word = word[:-1] + "i"
    word = _replaced(word, {"alli": "al"}, 1)
    word = word[:-1] if word.endswith("logi") and _measure(word[:-3]) else _replaced(word, _DOUBLE_SUFFIXES, 1)
    word = _replaced(word, _DERIVING_SUFFIXES, 1)
    word = _replaced(word, {"ion": ""} if word.endswith(("sion", "tion")) else _LAST_SUFFIXES, 2)
    if word.endswith("e") and _measure(word[:-1]) > (1 if _ends_short(word[:-1]) else 0):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word) > 1 else word


def _singular(word: str) -> str:
    if word.endswith("sses") or (word.endswith("ies") and len(word) != 4):
        return word[:-2]
    return word if word.endswith("ss") else word.removesuffix("s")


def _without_tense(word: str) -> str:
    if word.endswith("ied"):
        return word[:-1] if len(word) == 4 else word[:-2]
    if word.endswith("eed"):
        return word[:-1] if _measure(word[:-3]) else word
    base = word[:-2] if word.endswith("ed") else word.removesuffix("ing")
    if base == word or "v" not in _shape(base):
        return word
    if base.endswith(("at", "bl", "iz")):
        return base + "e"
    if base.endswith(base[-1] * 2) and _shape(base)[-1] == "c":
        return base if base[-1] in "lsz" else base[:-1]
    return base + "e" if _measure(base) == 1 and _ends_short(base) else base


def _replaced(word: str, suffixes: dict[str, str], least_measure: int) -> str:
    """Replace the longest of the suffixes that the word has, if enough of the word is left."""
    suffix = max(filter(word.endswith, suffixes), key=len, default=None)
    if suffix and _measure(base := word.removesuffix(suffix)) >= least_measure:
        return base + suffixes[suffix]
    return word


def _shape(word: str) -> str:
    """A c for each consonant and a v for each vowel. y is a vowel after a consonant."""
    shape = ""
    for letter in word:
        shape += "v" if letter in "aeiou" or (letter == "y" and shape.endswith("c")) else "c"
    return shape


def _measure(word: str) -> int:
    """Porter's measure of a word's length: how often a consonant follows a vowel."""
    return _shape(word).count("vc")


def _ends_short(word: str) -> bool:
    shape = _shape(word)
    return shape == "vc" or (shape.endswith("cvc") and word[-1] not in "wxy")
