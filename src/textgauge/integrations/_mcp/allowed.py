"""What an agent may name. Its arguments can come from text that it read, so they are not trusted."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from textgauge.core.errors import InputError, SettingsError
from textgauge.core.metric import Metric
from textgauge.core.settings import settings_of
from textgauge.core.spec import format_spec, parse_spec
from textgauge.metrics.registry import DEFAULT_METRIC, parse_metric
from textgauge.rows.limits import Limit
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
SCORE_IT_FIRST = "Run `textgauge score FILE --out RUN`, and give that folder."
_FILE_BYTES = Limit(100_000_000, "bytes", SCORE_IT_FIRST)
_ASK = "Only the operator can give it, by starting the server with -m."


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
        """A run's metric, fit to score other rows with. A run is only a file, so it chooses no more than an agent."""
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
