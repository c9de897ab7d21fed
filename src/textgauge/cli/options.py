"""Options that several subcommands take, so that each is spelt and read in one way."""

import inspect
import os
import warnings
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from typer import Option

from textgauge.core.errors import SettingsError, TextgaugeWarning
from textgauge.core.runtime import Runtime
from textgauge.core.spelling import as_flag

_Command = TypeVar("_Command", bound=Callable[..., None])

READING = ("columns", "encoding", "sheet", "keep_reasoning")
RUNTIME = ("lang", "device", "precision", "threads")
CACHE = ("cache", "cache_limit")
_PASSED_AS_GIVEN = ("encoding", "sheet", "keep_reasoning", *RUNTIME, *CACHE, "overwrite")
_OUTPUTS = ("out", "junit", "markdown", "report", "rejected", "policy_out")


class SummaryFormat(StrEnum):
    TABLE = "table"
    JSON = "json"


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    JSONL = "jsonl"
    CSV = "csv"


def option(*flags: str, metavar: str, help: str, **more: Any) -> Any:
    return Option(*flags, metavar=metavar, help=help, show_default=False, **more)


def _use_config(context: typer.Context, path: Path | None) -> None:
    from textgauge.cli.config import read_config

    context.default_map = read_config(path)
    # The file's format may be one that only `score` has.
    if context.info_name != "score" and context.default_map.get("format") not in tuple(SummaryFormat):
        context.default_map.pop("format", None)


def _hide_warnings(quiet: bool) -> bool:
    if quiet:
        warnings.simplefilter("ignore", TextgaugeWarning)
    return quiet


Metrics = Annotated[
    list[str] | None,
    option("-m", "--metric", metavar="SPEC", help="name[:key=value,...]; see `textgauge metrics`. Default: bertscore."),
]
References = Annotated[
    list[Path] | None,
    option("-r", "--references", metavar="FILE", help="References, one a line. Repeat it for several a row."),
]
Source = Annotated[Path | None, option("-s", "--sources", metavar="FILE", help="Source texts, one a line.")]
By = Annotated[list[str] | None, option("--by", metavar="COLUMN", help="Also give the results for each of its values.")]
Cluster = Annotated[
    str | None,
    option(
        "--cluster",
        metavar="COLUMN",
        help="Rows with the same value are not independent. "
        "Default: those with the same id, or question, source and references.",
    ),
]
JUnit = Annotated[Path | None, option("--junit", metavar="FILE", help="Write each gate as a JUnit XML test case.")]
Markdown = Annotated[
    Path | None,
    option("--markdown", metavar="FILE", help="Write a Markdown summary. It quotes the worst rows."),
]
Columns = Annotated[
    list[str] | None, option("--column", metavar="FIELD=NAME", help="Where a field is, as in candidate=reply.text.")
]
Encoding = Annotated[str | None, option("--encoding", metavar="NAME", help="The files' encoding, if it is not UTF-8.")]
KeepReasoning = Annotated[
    bool, Option("--keep-reasoning", help="Score a model's reasoning, such as <think> blocks, with its answer.")
]
Sheet = Annotated[str | None, option("--sheet", metavar="NAME", help="The sheet of a workbook.")]
Lang = Annotated[
    str | None, option("--lang", metavar="CODE", help="The texts' language. Default: taken from the texts.")
]
Device = Annotated[str, Option("--device", metavar="auto|cpu|cuda|mps", help="Where models run.")]
Arithmetic = Annotated[
    str,
    Option(
        "--precision", metavar="fp32|fast|bf16|fp16|int8", help="fp32 is exact; fast is the quickest within a bound."
    ),
]
Threads = Annotated[int | None, option("--threads", metavar="N", help="The most cores to use. Default: all.")]
Cache = Annotated[Path | None, option("--cache", metavar="DIR", help="Keep results here, and score only what changed.")]
CacheLimit = Annotated[float | None, option("--cache-limit", metavar="MB", help="The cache's size. Default: 256.")]
Config = Annotated[
    Path | None,
    option(
        "--config",
        metavar="FILE",
        help="Defaults for these options. Default: ./textgauge.toml.",
        callback=_use_config,
        is_eager=True,
    ),
]
_POLICY = option("--policy", metavar="FILE", help="A TOML file of the lines that accept and reject a row.")
Policy = Annotated[Path | None, _POLICY]
RequiredPolicy = Annotated[Path, _POLICY]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Also replace files that textgauge did not write, or that were changed since.")
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress and no warnings.", callback=_hide_warnings)]

_TYPES_AND_DEFAULTS: dict[str, tuple[Any, Any]] = {
    "columns": (Columns, None),
    "encoding": (Encoding, None),
    "sheet": (Sheet, None),
    "keep_reasoning": (KeepReasoning, False),
    "lang": (Lang, None),
    "device": (Device, "auto"),
    "precision": (Arithmetic, "fp32"),
    "threads": (Threads, None),
    "cache": (Cache, None),
    "cache_limit": (CacheLimit, None),
    "overwrite": (Overwrite, False),
    "config": (Config, None),
    "quiet": (Quiet, False),
}


def takes(*names: str) -> Callable[[_Command], _Command]:
    """Give a command these shared options after its own. It ends with `**_: object`, and reads them with `shared`."""

    def add(command: _Command) -> _Command:
        signature = inspect.signature(command)
        *parameters, rest = signature.parameters.values()
        for name in names:
            kind, default = _TYPES_AND_DEFAULTS[name]
            parameters.append(rest.replace(name=name, kind=rest.KEYWORD_ONLY, default=default, annotation=kind))
            command.__annotations__[name] = kind
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return command

    return add


def typed(context: typer.Context) -> set[str]:
    """The parameters that were typed on the command line, and did not come from textgauge.toml."""
    return {key for key in context.params if getattr(context.get_parameter_source(key), "name", "") == "COMMANDLINE"}


def shared(context: typer.Context) -> dict[str, Any]:
    """The shared options that this command has, as keywords for its job. Call it before importing the job."""
    given = context.params
    keywords = {name: given[name] for name in _PASSED_AS_GIVEN if name in given}
    if "columns" in given:
        keywords["fields"] = pairs("--column", given["columns"])
    if "quiet" in given:
        keywords["progress"] = not given["quiet"]
    _require_config_kept(given)
    if "threads" in given:
        _limit_libraries(given["threads"], quiet=bool(given.get("quiet")))
    return keywords


def _limit_libraries(threads: int | None, *, quiet: bool) -> None:
    """Libraries read these settings as they are imported."""
    for name in ("RAYON_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ[name] = str(Runtime(threads=threads).cores)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if quiet:
        os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"


def _require_config_kept(given: dict[str, Any]) -> None:
    """A job keeps its outputs apart from its inputs, but is not told of the file of defaults."""
    config = given.get("config")
    for name in _OUTPUTS:
        if config and given.get(name) and os.path.realpath(given[name]) == os.path.realpath(config):
            raise SettingsError(f"{as_flag(name, config)} is also an input, which would be lost. Name another file.")


def step_summary() -> Path | None:
    """The file that GitHub Actions shows on a job's page."""
    named = os.environ.get("GITHUB_STEP_SUMMARY")
    return Path(named) if named else None


def pairs(flag: str, given: list[str] | None) -> dict[str, str]:
    """The values of a flag that is written KEY=VALUE."""
    found: dict[str, str] = {}
    for item in given or ():
        key, equals, value = item.partition("=")
        if not (key and equals):
            raise SettingsError(f"{flag} {item} is not a pair. Write it as KEY=VALUE.")
        if (key := key.strip()) in found:
            raise SettingsError(f"{flag} names {key} twice, in {key}={found[key]} and {item}. Keep one.")
        found[key] = value
    return found
