"""Other tools' exports: the columns that stand for our fields, and the documents that hold rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from textgauge.rows.column_names import ANSWER, RETRIEVED, field_of, find_column, fold
from textgauge.rows.origin import Origin
from textgauge.rows.table import RecordTable, rereadable
from textgauge.rows.values import at, items, members, parsed_cell

IMAGE_ID = "image_id"
_COLUMNS = {
    "Ragas's older columns": {"references": "ground_truths"},
    "COCO's results": {"candidate": "caption", "id": IMAGE_ID},
    "COCO's annotations": {"references": "captions", "id": IMAGE_ID},
    "SQuAD's predictions": {"candidate": "prediction_text"},
    "SQuAD's answers": {"references": "answers.text"},
}
"""A format applies where it has all of its columns, and no other column gives the first of its fields."""
_INPUTS, _OUTPUTS, _EXPECTED = ("inputs",), ("outputs",), ("referenceoutputs", "reference")
"""LangSmith and Azure AI group a row's values, as objects or in columns such as `inputs.query`."""
_OBJECT_COLUMNS = ("inputs", "outputs", "referenceoutputs", "answers")
_TEXT_KEYS = (ANSWER, "text", "content", "result")
_RETRIEVED = frozenset(map(fold, RETRIEVED))
_SPECIAL = _RETRIEVED.union(_OBJECT_COLUMNS)


def table_names(table: RecordTable, requested: Mapping[str, str]) -> tuple[RecordTable, tuple[str, ...]]:
    """The table with all of its records still to be read, and its `usable_names`."""
    has_objects = any(fold(name) in _OBJECT_COLUMNS for name in table.columns)
    if not has_objects and not _unsettled_sources(table.columns, requested):
        return table, tuple(table.columns)
    table = replace(table, records=rereadable(table.records))
    return table, usable_names(table.columns, lambda: (record for _, record in table.records), requested)


def usable_names(
    columns: Sequence[str], records: Callable[[], Iterable[Mapping[str, Any]]], requested: Mapping[str, str]
) -> tuple[str, ...]:
    """What may give a field: the columns, and the keys of the objects that a tool groups values in."""
    if _SPECIAL.isdisjoint(map(fold, columns)):
        return tuple(columns)
    # DeepEval writes both of its columns of passages, even if one was never filled in.
    unused = [name for name in _unsettled_sources(columns, requested) if all(r.get(name) is None for r in records())]
    inner = (
        f"{name}.{key}"
        for name in columns
        if fold(name) in _OBJECT_COLUMNS
        for record in records()
        for key in members(parsed_cell(record.get(name)))
    )
    return tuple(dict.fromkeys(chain((name for name in columns if name not in unused), inner)))


def export_paths(names: Sequence[str], known: Mapping[str, Sequence[str]], origin: Origin) -> dict[str, str]:
    """The columns that a tool's format gives, for the fields that are not `known` from the usual names."""
    formats = {"LangSmith's or Azure AI's columns": _grouped_paths(names, known)}
    for title, wanted in _COLUMNS.items():
        found = {field: column for field, name in wanted.items() if (column := find_column(name, names))}
        if len(found) == len(wanted) and next(iter(wanted)) not in known:
            formats[title] = {field: column for field, column in found.items() if field not in known}
    for source in known.get("source", ()):
        if tool := next((tool for name, tool in RETRIEVED.items() if fold(name) == fold(source)), None):
            formats[f"{tool}'s columns"] = {"source": source}
    for title, paths in formats.items():
        if paths:
            origin.warn(f"read as {title}: {', '.join(f'{field}={path}' for field, path in paths.items())}.")
    return {field: path for paths in reversed(formats.values()) for field, path in paths.items()}


def is_text_key(key: str) -> bool:
    """Whether an object with only this key is likely to be a wrapper around a text."""
    return field_of(key) not in (None, "id") or fold(key) in _TEXT_KEYS


def document_rows(document: dict[str, Any], origin: Origin) -> list[Any] | None:
    """The rows of a JSON document that one of these tools wrote. None for any other."""
    for title, read in _DOCUMENTS.items():
        if rows := list(read(document)):
            origin.warn(f"read as {title}.")
            return rows
    return None


def _unsettled_sources(columns: Sequence[str], requested: Mapping[str, str]) -> list[str]:
    """The columns of retrieved passages, if another column could be the source instead."""
    sources = [name for name in columns if field_of(name) == "source"]
    return [] if "source" in requested or len(sources) < 2 else [name for name in sources if fold(name) in _RETRIEVED]


def _grouped_paths(names: Sequence[str], known: Mapping[str, Sequence[str]]) -> dict[str, str]:
    if fold(known.get("candidate", _OUTPUTS)[0].partition(".")[0]) not in (*_INPUTS, *_OUTPUTS):
        return {}
    # Azure AI's scores are a level deeper, as in `outputs.f1.f1_score`.
    split = [(fold(group), key, name) for name in names for group, _, key in [name.partition(".")] if "." not in key]

    def pick(groups: Sequence[str], *wanted: str, only: bool = False) -> str | None:
        """The first member whose key is, or stands for, one of `wanted`. Or else, with `only`, the only member."""
        inside = {key: name for group, key, name in split if group in groups and key}
        whole = [name for group, key, name in split if group in groups and not key]
        keys = sorted(inside, key=lambda key: fold(key) not in _RETRIEVED)
        named = [inside[key] for want in wanted for key in keys if want in (field_of(key), fold(key))]
        rest = list(inside.values()) or whole
        return next(iter(named), rest[0] if only and len(rest) == 1 else None)

    has_outputs = any(group in _OUTPUTS for group, _, _ in split)
    candidate = (
        pick(_OUTPUTS, "candidate", *_TEXT_KEYS, only=True) if has_outputs else pick(_INPUTS, "candidate", ANSWER)
    )
    if candidate is None and "candidate" not in known:
        return {}
    paths = {
        "candidate": candidate,
        "references": pick(_EXPECTED, "references", "candidate", *_TEXT_KEYS, only=True) or pick(_INPUTS, "references"),
        "question": pick(_INPUTS, "question", only=True),
        "source": pick(_OUTPUTS, "source") or pick(_INPUTS, "source"),
        "id": pick(_INPUTS, "id"),
    }
    # A run's id is new in every experiment, and its example's is not.
    example = find_column("example_id", names) or find_column("reference_example_id", names)
    # Where the user named a whole group, its text is meant.
    open_fields = [field for field, path in paths.items() if path and path.startswith(f"{known.get(field, [''])[0]}.")]
    found = {field: path for field, path in paths.items() if path and (field not in known or field in open_fields)}
    return found | ({"id": example} if example else {})


def _squad_gold(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for article in items(document.get("data")):
        for paragraph in items(at(article, "paragraphs")):
            for asked in items(at(paragraph, "qas")):
                # The right answer to a question that cannot be answered is the empty text.
                answers = [at(answer, "text") for answer in items(at(asked, "answers"))] or [""]
                texts = {"question": at(asked, "question"), "source": at(paragraph, "context"), "references": answers}
                yield {"id": at(asked, "id"), **texts, "title": at(article, "title")}


def _coco_annotations(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    captions: dict[str, list[Any]] = {}
    for annotation in map(members, items(document.get("annotations"))):
        if IMAGE_ID in annotation and "caption" in annotation:
            captions.setdefault(str(annotation[IMAGE_ID]), []).append(annotation["caption"])
    return ({IMAGE_ID: image, "captions": texts} for image, texts in captions.items())


def _deepeval_run(document: dict[str, Any]) -> list[Any]:
    return items(at(document.get("testRunData", document), "testCases"))


_DOCUMENTS: dict[str, Callable[[dict[str, Any]], Iterable[Any]]] = {
    "SQuAD's questions and answers": _squad_gold,
    "COCO's captions, grouped by image": _coco_annotations,
    "a DeepEval test run": _deepeval_run,
}
