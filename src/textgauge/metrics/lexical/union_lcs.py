"""ROUGE-Lsum's count of matches, with a sentence's table of common subsequences held as the bits of integers."""

from collections import Counter
from collections.abc import Iterable, Sequence

Words = Sequence[str]


def union_matches(candidate: Sequence[Words], reference: Sequence[Words]) -> Counter[str]:
    """The reference's words that lie on their sentence's longest common subsequence with any of the candidate's."""
    holding: dict[str, list[int]] = {}
    for number, other in enumerate(candidate):
        for word in set(other):
            holding.setdefault(word, []).append(number)
    found: list[str] = []
    for sentence in reference:
        places: dict[str, int] = {}
        for place, word in enumerate(sentence):
            if word in holding:
                places[word] = places.get(word, 0) | 1 << place
        union, tried = 0, set()
        # Only a sentence that holds a word not yet found can add to the union, which spares most pairs of long texts.
        for word, wanted in places.items():
            for number in holding[word]:
                if union & wanted == wanted:
                    break
                if number not in tried:
                    tried.add(number)
                    union |= _subsequence(map(places.get, candidate[number]), len(sentence))
        while union:
            found.append(sentence[place := union.bit_length() - 1])
            union ^= 1 << place
    return Counter(found)


def _subsequence(matches: Iterable[int | None], length: int) -> int:
    """The places of one longest common subsequence, given where each of the other sentence's words occurs."""
    # Crochemore et al. (2001): in each column of the table, a bit is clear where the length goes up by one.
    left = column = (1 << length) - 1
    columns, last = [], None
    for match in matches:
        if match:
            shared = column & match
            column = (column + shared) | (column - shared)
            columns.append((match, column))
        elif last:  # A run of words that match nothing acts as one.
            columns.append((0, column))
        last = match
    # Of equally long subsequences, rouge-score takes the one that drops the reference's last words first.
    places = 0
    for match, column in reversed(columns):
        stops = (match | ~column) & left
        if not stops:
            break
        stop = 1 << stops.bit_length() - 1
        places |= stop & match
        left = stop - 1 if stop & match else 2 * stop - 1
    return places
