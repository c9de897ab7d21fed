"""The result of `rerank`: which of each row's candidates is the best."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, TypedDict

from textgauge.core.result import Displayed
from textgauge.core.rows import source_as_given
from textgauge.rows.candidate_pools import Pools
from textgauge.rows.column_names import field_of, make_room

RankedAgainst = Literal["reference", "source", "consensus", "alone"]
"""What a row's candidates were compared with. `consensus` is each other, and `alone` is nothing."""
_ADDED = ("candidate", *(f"rerank.{part}" for part in ("index", "system", "score", "scores", "against", "notes")))


class BestCandidate(NamedTuple):
    """One row's best candidate."""

    place: int | None
    """Its place among the row's candidates, from 0, or None if the row has none."""
    scores: list[float | None]
    against: RankedAgainst
    notes: tuple[str, ...]


class RerankingSummary(TypedDict):
    """How the rows were ranked, and which candidates won."""

    rows: int
    candidates: int
    pairs: int
    """How many pairs of texts were scored."""
    score: str
    higher_is_better: bool
    signature: str | None
    against: dict[RankedAgainst, int]
    chosen: dict[str, int]
    """For each system, or each place among the candidates, the number of rows that it won."""
    warnings: list[str]
    version: str


class Reranking(Displayed):
    """Each row's best candidate, in input order."""

    def __init__(self, pools: Pools, choices: Sequence[BestCandidate], summary: RerankingSummary) -> None:
        self._records = partial(_records, pools, choices)
        self.indices = [choice.place for choice in choices]
        """Where each row's choice stands among its candidates, from 0. None for a row that has none."""
        self.scores = [choice.scores for choice in choices]
        """For each row, every candidate's score, or None where it has none."""
        self.notes = [choice.notes for choice in choices]
        self.summary = summary
        """What `rerank --format json` prints."""

    @property
    def texts(self) -> list[str]:
        """The chosen candidates."""
        return [record["candidate"] for record in self.records()]

    def records(self) -> Iterator[dict[str, Any]]:
        """One dict a row, with the input's columns: what the command prints, and `textgauge score` reads."""
        return self._records()

    def __len__(self) -> int:
        return len(self.indices)

    def __getstate__(self) -> dict[str, Any]:
        # The rows may lie in a temporary file, which another process cannot have.
        return vars(self) | {"_records": partial(iter, list(self.records()))}


def renamed_columns(pools: Pools) -> dict[str, str]:
    """Return the output's name for each input column that has the name of one that `rerank` adds."""
    return make_room(pools.columns, [*_ADDED, *pools.unnamed])


def _records(pools: Pools, choices: Sequence[BestCandidate]) -> Iterator[dict[str, Any]]:
    renamed = renamed_columns(pools)
    has_id = any(field_of(name) == "id" for name in pools.columns)
    fields = pools.unnamed if has_id else ("id", *pools.unnamed)
    for pool, (place, scores, against, notes) in zip(pools, choices, strict=True):
        row = pool.row.as_given()
        given: dict[str, Any] = {"id": row.id, "question": row.question, "references": list(row.references)}
        given |= {"source": source_as_given(row.source)}
        yield {
            **{name: given[name] for name in fields},
            **{renamed.get(name, name): value for name, value in pool.record.items()},
            "candidate": "" if place is None else pool.originals[place],
            "rerank.index": place,
            **({"rerank.system": pools.systems[place or 0]} if pools.systems else {}),
            "rerank.score": None if place is None else scores[place],
            "rerank.scores": scores,
            "rerank.against": against,
            "rerank.notes": list(notes),
        }
