"""Options that several subcommands take, so that each is spelt and read in one way."""

import inspect
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer
from typer import Option

from textgauge.core.errors import SettingsError, TextgaugeWarning
from textgauge.core.runtime import Runtime
from textgauge.core.spelling import as_flag

_Command = Callable[..., None]

GROUPING = ("by", "cluster")
COMPARING = ("max_drop", "max_flips", "unpaired", "baseline", "rank")
CALIBRATING = ("human_lower_is_better", "system")
READING = ("columns", "encoding", "sheet", "keep_reasoning")
RUNTIME = ("lang", "device", "precision", "threads")
CACHE = ("cache", "cache_limit")
SCORING = (*READING, *RUNTIME, *CACHE, "overwrite", "config", "quiet")
"""The shared options of a command that reads rows and scores them."""
_LIMITS = {"min", "max", "max_drop", "max_flips"}
_OUTPUTS = ("out", "junit", "markdown", "report", "rejected", "policy_out")

SummaryFormat = Literal["table", "json"]
Format = Literal["table", "json", "jsonl", "csv"]
Texts = list[str] | None
Paths = list[Path] | None


def option(*flags: str, metavar: str, help: str, **more: Any) -> Any:
    """An option that takes a value, and whose help says its own default."""
    return Option(*flags, metavar=metavar, help=help, show_default=False, **more)


def _use_config(context: typer.Context, path: Path | None) -> None:
    from textgauge.cli.config import read_config

    context.default_map = read_config(path)
    # The file's format may be one that only `score` has.
    if context.info_name != "score" and context.default_map.get("format") not in get_args(SummaryFormat):
        context.default_map.pop("format", None)


def _hide_warnings(quiet: bool) -> bool:
    if quiet:
        warnings.simplefilter("ignore", TextgaugeWarning)
    return quiet


Metrics = Annotated[
    Texts,
    option("-m", "--metric", metavar="SPEC", help="name[:key=value,...]; see `textgauge metrics`. Default: bertscore."),
]
References = Annotated[
    Paths, option("-r", "--references", metavar="FILE", help="References, one a line. Repeat it for several a row.")
]
Source = Annotated[Path | None, option("-s", "--sources", metavar="FILE", help="Source texts, one a line.")]
By = Annotated[Texts, option("--by", metavar="COLUMN", help="Also give the results for each of its values.")]
_POLICY = option("--policy", metavar="FILE", help="A TOML file of the thresholds for accepting or rejecting a row.")
Policy = Annotated[Path | None, _POLICY]
RequiredPolicy = Annotated[Path, _POLICY]
Overwrite = Annotated[
    bool, Option("--overwrite", help="Also replace files that textgauge did not write, or that were changed since.")
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress and no warnings.", callback=_hide_warnings)]


@dataclass
class _SharedOptions:
    """The options that `takes` can add to a command."""

    by: By = None
    cluster: Annotated[
        str | None,
        option(
            metavar="COLUMN",
            help="Rows with the same value are not independent. "
            "Default: those with the same id, or question, source and references.",
        ),
    ] = None
    min: Annotated[Texts, option(metavar="SCORE=X", help="Pass only if the score is shown to be at least X.")] = None
    max: Annotated[Texts, option(metavar="SCORE=X", help="Pass only if the score is shown to be at most X.")] = None
    max_drop: Annotated[
        Texts, option(metavar="SCORE=X", help="Pass only if the score is shown to worsen by at most X.")
    ] = None
    max_flips: Annotated[
        Texts,
        option(
            metavar="SCORE=N", help="Fail if more than N rows went from pass to fail. SCORE@X=N passes rows from X."
        ),
    ] = None
    unpaired: Annotated[bool, Option("--unpaired", help="The sides have different rows, as in a live test.")] = False
    baseline: Annotated[str | None, option(metavar="NAME", help="The system to compare with. Default: the first.")] = (
        None
    )
    rank: Annotated[bool, Option("--rank", help="Put all the systems in order, and test every pair.")] = False
    human_lower_is_better: Annotated[
        bool, Option("--human-lower-is-better", help="The ratings count faults, or yes marks a bad row.")
    ] = False
    system: Annotated[str | None, option(metavar="COLUMN", help="Which system wrote each row. Default: system.")] = None
    junit: Annotated[Path | None, option(metavar="FILE", help="Write each gate as a JUnit XML test case.")] = None
    markdown: Annotated[
        Path | None, option(metavar="FILE", help="Write a Markdown summary. It quotes the worst rows.")
    ] = None
    report: Annotated[Path | None, option(metavar="FILE", help="Write an HTML page, as `textgauge report` does.")] = (
        None
    )
    columns: Annotated[
        Texts, option("--column", metavar="FIELD=NAME", help="Where a field is, as in candidate=reply.text.")
    ] = None
    encoding: Annotated[str | None, option(metavar="NAME", help="The files' encoding, if it is not UTF-8.")] = None
    sheet: Annotated[str | None, option(metavar="NAME", help="The sheet of a workbook.")] = None
    keep_reasoning: Annotated[
        bool, Option("--keep-reasoning", help="Score a model's reasoning, such as <think> blocks, with its answer.")
    ] = False
    lang: Annotated[str | None, option(metavar="CODE", help="The texts' language. Default: taken from the texts.")] = (
        None
    )
    device: Annotated[str, Option(metavar="auto|cpu|cuda|mps", help="Where models run.")] = "auto"
    precision: Annotated[
        str, Option(metavar="fp32|fast|bf16|fp16|int8", help="fp32 is exact; fast is the quickest within a bound.")
    ] = "fp32"
    threads: Annotated[int | None, option(metavar="N", help="The most cores to use. Default: all.")] = None
    cache: Annotated[Path | None, option(metavar="DIR", help="Keep results here, and score only what changed.")] = None
    cache_limit: Annotated[float | None, option(metavar="MB", help="The cache's size. Default: 256.")] = None
    overwrite: Overwrite = False
    config: Annotated[
        Path | None,
        option(
            metavar="FILE",
            help="Defaults for these options. Default: ./textgauge.toml.",
            callback=_use_config,
            is_eager=True,
        ),
    ] = None
    quiet: Quiet = False


_SHARED = inspect.signature(_SharedOptions).parameters


def takes(*names: str) -> Callable[[_Command], _Command]:
    """Give a command these shared options after its own. It receives them in `**shared`, as its job's keywords."""

    def add(command: _Command) -> _Command:
        @wraps(command)
        def run(**given: Any) -> None:
            _require_config_kept(given.pop("config", None), given)
            if "threads" in given:
                _limit_libraries(given["threads"], quiet=given["quiet"])
            if "columns" in given:
                given["fields"] = pairs("--column", given.pop("columns"))
            for name in _LIMITS.intersection(names):
                given[name] = pairs(as_flag(name, None), given[name])
            if "quiet" in given:
                given["progress"] = not given.pop("quiet")
            command(**given)

        *own, _ = inspect.signature(command).parameters.values()
        run.__signature__ = inspect.Signature([*own, *(_SHARED[name] for name in names)])  # type: ignore[attr-defined]
        run.__annotations__ |= {name: _SHARED[name].annotation for name in names}
        return run

    return add


def given_on_command_line(context: typer.Context) -> set[str]:
    """The job's keywords that were typed on the command line, and did not come from textgauge.toml."""
    names = [key for key in context.params if getattr(context.get_parameter_source(key), "name", "") == "COMMANDLINE"]
    return {"fields" if name == "columns" else name for name in names}


def _limit_libraries(threads: int | None, *, quiet: bool) -> None:
    """Set the variables that libraries read as they are imported, so before any job is."""
    for name in ("RAYON_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ[name] = str(Runtime(threads=threads).cores)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if quiet:
        os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"


def _require_config_kept(config: Path | None, given: dict[str, Any]) -> None:
    """Refuse an output that is the file of defaults. A job checks its other inputs, but is not told of that one."""
    for name in _OUTPUTS:
        if config and given.get(name) and os.path.realpath(given[name]) == os.path.realpath(config):
            raise SettingsError(f"{as_flag(name, config)} is also an input, which would be lost. Name another file.")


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


def step_summary() -> str | None:
    """The file that GitHub Actions shows on a job's page."""
    return os.environ.get("GITHUB_STEP_SUMMARY")
