"""Synonyms from WordNet's database files, wherever NLTK or the system has put them."""

import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import xxhash

from textgauge.core.errors import ModelError

HOW_TO_GET = (
    "Install it (python -m nltk.downloader wordnet, or Debian's wordnet-base), or set WNSEARCHDIR to its folder"
)
# WordNet's rules of detachment: an ending, and what the base form has in its place.
_ENDINGS = {
    "noun": "s: ses:s ves:f xes:x zes:z ches:ch shes:sh men:man ies:y",
    "verb": "s: ies:y es:e es: ed:e ed: ing:e ing:",
    "adj": "er: est: er:e est:e",
    "adv": "",
}
_SHARED_FOLDERS = ("/usr/share", "/usr/local/share", "/usr/lib", "/usr/local/lib")


def find_wordnet() -> "WordNet | None":
    """The copy that WNSEARCHDIR names, or else the first that NLTK would find, or else the system's."""
    place = os.environ.get("WNSEARCHDIR") or next(filter(os.path.exists, _usual_places()), None)
    return _load(Path(place).absolute()) if place else None


def _usual_places() -> Iterator[Path]:
    # Path.home() fails for a user who has no home.
    homes = [os.path.expanduser("~"), sys.prefix, f"{sys.prefix}/share", f"{sys.prefix}/lib"]  # noqa: PTH111
    homes += filter(None, [os.environ.get("APPDATA"), *_SHARED_FOLDERS])
    named = filter(None, os.environ.get("NLTK_DATA", "").split(os.pathsep))
    for folder in [*named, *(f"{home}/nltk_data" for home in homes)]:
        yield from (Path(folder, "corpora", name) for name in ("wordnet", "wordnet.zip"))
    yield Path("/usr/share/wordnet")


@lru_cache(maxsize=1)
def _load(place: Path) -> "WordNet":
    try:
        return WordNet(place)
    except (OSError, ValueError, IndexError, zipfile.BadZipFile, zlib.error) as error:
        raise ModelError(
            f"Cannot read WordNet in {place}: {error}. {HOW_TO_GET}; or score with meteor:synonyms=false."
        ) from error


class WordNet:
    """One copy of the database. Entries are parsed when they are asked for."""

    def __init__(self, place: Path) -> None:
        self._place = place
        folder = zipfile.Path(place, "wordnet/") if place.is_file() else place
        digest = xxhash.xxh3_64()

        def read(name: str) -> bytes:
            # Entries are found by offsets that count one byte for a line's end.
            digest.update(content := (folder / name).read_bytes().replace(b"\r\n", b"\n"))
            return content

        self._parts = [
            _PartOfSpeech(read(f"index.{part}").decode(), read(f"data.{part}"), read(f"{part}.exc").decode(), endings)
            for part, endings in _ENDINGS.items()
        ]
        self.hash = digest.hexdigest()[:12]
        self.synonyms = lru_cache(maxsize=1 << 15)(self._synonyms)

    def __reduce__(self) -> tuple[Any, ...]:
        return _load, (self._place,)

    def _synonyms(self, word: str) -> frozenset[str]:
        """The single words that share a sense with any base form of this one."""
        return frozenset(name for part in self._parts for name in part.names(word.lower()) if "_" not in name)


class _PartOfSpeech:
    """The index, the senses and the irregular forms of nouns, verbs, adjectives or adverbs."""

    def __init__(self, index: str, data: bytes, exceptions: str, endings: str) -> None:
        self._index = {line.partition(" ")[0]: line for line in index.splitlines() if not line.startswith(" ")}
        self._data = data
        self._exceptions = {forms[0]: forms[1:] for forms in map(str.split, exceptions.splitlines())}
        self._endings = [rule.split(":") for rule in endings.split()]

    def names(self, word: str) -> Iterator[str]:
        regular = [word.removesuffix(ending) + base for ending, base in self._endings if word.endswith(ending)]
        for form in self._index.keys() & [word, *self._exceptions.get(word, regular)]:
            entry = self._index[form].split()
            for offset in map(int, entry[-int(entry[2]) :]):
                sense = self._data[offset : self._data.find(b"|", offset)].decode().split()
                # An adjective may be followed by where it can stand, as in galore(ip).
                yield from (name.partition("(")[0] for name in sense[4 : 4 + 2 * int(sense[3], 16) : 2])
