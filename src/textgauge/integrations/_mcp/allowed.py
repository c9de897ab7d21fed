"""What an agent may name, and what a reply may quote. Its arguments can come from text that it read."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.metric import Metric
from textgauge.core.settings import settings_of
from textgauge.core.spec import format_spec, parse_spec
from textgauge.metrics.registry import DEFAULT_METRIC, parse_metric
from textgauge.rows import Dataset
from textgauge.rows.formats.detection import DATA_SUFFIXES
from textgauge.rows.limits import Limit, TooLarge
from textgauge.scoring.scorer_set import require_named_apart

# Both are lists of what is allowed, so that a metric or a setting added later is closed until someone opens it.
OPEN_METRICS = (
    "bertscore judge facts rag quality bleurt comet perplexity bleu chrf chrf++ ter rouge meteor cider wer cer "
    "exact token_f1 contains codebleu terms regex json column"
).split()
_OPEN_SETTINGS = frozenset(
    (
        "name against lang layer idf rescale long leading_space reference threshold shortlist question entailment "
        "window stride bos tokenize lowercase order smooth char_order word_order beta whitespace punctuation "
        "asian_support measure stem split synonyms collapse_whitespace normalize words fences required "
        "forbidden required_column forbidden_column pattern pattern_column match compare fields column lower_is_better "
        "raw squad formats tolerance rules layout"
    ).split()
)
_SCORE_IT_FIRST = "Run `textgauge score FILE --out RUN`, and give that folder."
_FILE_BYTES = Limit(100_000_000, "bytes", _SCORE_IT_FIRST)
ROW_LIMIT = Limit(10_000, "rows", _SCORE_IT_FIRST)
CHARACTER_LIMIT = Limit(10_000_000, "characters", _SCORE_IT_FIRST)
_ASK = "Only the operator can give it, by starting the server with -m."
_ASK_TO_QUOTE = "The operator can allow it, by starting the server with --quote-files."
_WHY = (
    "A file is quoted only if it is plainly rows to evaluate, and is read without columns or references_file. "
    f"{_ASK_TO_QUOTE}"
)
WITHHELD = f"Texts, ids and warnings are left out. {_WHY}"
# With these, the numbers would tell what the file says.
_REVEALING_METRICS = ("regex", "terms", "column")
# A .json file is as likely to hold settings as rows.
_TABLES = set(DATA_SUFFIXES) - {".json"}
_PLACE = re.compile(r", ((?:line|row|item) [0-9,]+):")


class AllowedMetrics:
    """The metrics that an agent may use: the operator's, and the local ones with settings that name nothing outside."""

    def __init__(self, offered: Sequence[Metric]) -> None:
        self.defaults = list(offered) or [parse_metric(DEFAULT_METRIC)]
        require_named_apart(self.defaults)
        self._offered = {metric.label.lower(): metric for metric in offered}

    def named(self, specs: Iterable[str]) -> list[Metric]:
        """The metrics that an agent asked for. Any that it may not use is refused."""
        return [self._named(spec) for spec in specs]

    def confined(self, stored: Metric) -> Metric:
        """A run's metric, fit to score other rows with. Stored runs are untrusted, so the agent's limits apply."""
        own = self._offered.get(stored.label.lower())
        own = own if own and own.kind == stored.kind else None
        if stored.kind not in OPEN_METRICS:
            if own is None:
                raise SettingsError(f"The run was scored with {stored.kind}, which is not offered here. {_ASK}")
            return own
        closed: dict[str, Any] = {
            key: getattr(own, key, setting.default)
            for key, setting in settings_of(type(stored)).items()
            if key not in _OPEN_SETTINGS
        }
        return replace(stored, **closed)

    def _named(self, spec: str) -> Metric:
        name, given = parse_spec(spec)
        own = self._offered.get(name)
        if own and not given:
            return own
        if own and own.kind not in OPEN_METRICS:
            raise SettingsError(f"The settings of {name} are the operator's. Give its name alone.")
        if not own and name not in OPEN_METRICS:
            known = ", ".join(dict.fromkeys([*self._offered, *OPEN_METRICS]))
            raise SettingsError(f"The metric {name!r} is not offered here. Choose from: {known}.")
        # Making a metric only checks its values. Nothing is opened until it is prepared.
        asked = parse_metric(format_spec(own.kind if own else name, given))
        if closed := [key for key in given if key not in _OPEN_SETTINGS]:
            raise SettingsError(f"A tool's caller cannot set {closed[0]}. Leave it out. {_ASK}")
        return replace(own, **{key: getattr(asked, key) for key in given}) if own else asked


class AllowedFiles:
    """The files and runs that an agent may read."""

    def __init__(self, root: Path, quote_files: bool = False) -> None:
        if not root.is_dir():
            raise SettingsError(f"--root {root} is not a folder. Give the one that holds the data.")
        self.root, self.quote_files = root.resolve(), quote_files

    def path(self, given: str) -> Path:
        """The file or folder that an agent named, if it may read it."""
        try:
            path = (self.root / given).resolve()
            inside = path.is_relative_to(self.root)
            # Reading a pipe or a device could wait for ever.
            found = inside and (path.is_file() or path.is_dir())
        except (OSError, ValueError, RuntimeError):
            inside, found = True, False
        if not inside:
            raise InputError(f"{given[:200]} is outside {self.root}. Move it there, or ask the operator for --root.")
        if not found:
            raise InputError(f"There is no file or run {given[:200]!r} in {self.root}. Give texts as a list of rows.")
        if path.is_file() and any(part.startswith(".") for part in path.relative_to(self.root).parts):
            raise InputError(f"{given[:200]} is hidden, and no tool reads a hidden file. Give it another name.")
        if path.is_file():
            _FILE_BYTES.check(path.stat().st_size, f"{given[:200]} has")
        return path


def is_plainly_rows(name: str, data: Dataset) -> bool:
    """Whether a reply may quote a file whose own columns named the generated text.

    With `columns` or `references_file`, any file can be read as rows, a file of passwords too. Even without them, one
    JSON object of settings can pass for a row, or for texts by id. Such files get numbers alone.
    """
    return bool(_TABLES.intersection(Path(name.lower()).suffixes)) or (len(data) > 1 and bool(data.fields))


def require_numbers_only(metrics: Sequence[Metric], offered: Sequence[Metric], by: str | None) -> None:
    """Refuse the options that would reveal a file which may not be quoted."""
    asked = [metric.kind for metric in metrics if metric.kind in _REVEALING_METRICS and metric not in offered]
    if by or asked:
        raise SettingsError(f"{'by' if by else asked[0]} would show what a file holds. Leave it out. {_WHY}")


@contextmanager
def errors_withheld(names: Sequence[str], withhold: bool) -> Iterator[None]:
    """Replace a reader's message, which quotes what it could not read, with one that gives only the place."""
    try:
        yield
    except InputError as error:
        if not withhold or isinstance(error, TooLarge):
            raise
        place = f" at {found[1]}" if (found := _PLACE.search(str(error))) else ""
        raise InputError(
            f"{' or '.join(names)} cannot be used as rows{place}. A data file needs columns such as candidate and "
            "reference, or their names in columns. A text file needs a references_file with as many lines. The full "
            f"message may quote the file, so only the command `textgauge score` gives it. {_ASK_TO_QUOTE}"
        ) from None
