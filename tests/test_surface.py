"""What users' scripts rely on, a promise a line in data/surface.txt. Lines may be added, and never taken away.

To record what is new: python tests/test_surface.py
"""

import asyncio
import csv
import dataclasses
import inspect
import io
import json
import sys
import warnings
from contextlib import chdir, redirect_stdout
from enum import EnumType
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, get_args, get_origin, get_type_hints
from unittest.mock import patch

import pytest
from typer.main import get_command

import textgauge as tg
from textgauge.analysis import policy
from textgauge.cli import bert_score, config
from textgauge.cli.main import app
from textgauge.core.metric import Metric
from textgauge.core.settings import settings_of
from textgauge.integrations import _promptfoo
from textgauge.integrations._mcp.allowed import AllowedFiles, AllowedMetrics
from textgauge.integrations._mcp.server import Server
from textgauge.integrations._mcp.tools import Tools
from textgauge.metrics.registry import all_metrics
from textgauge.rows.column_names import ALIASES
from textgauge.server.admission import Access, ServerLimits
from textgauge.server.app import make_app
from textgauge.server.service import ServedMetrics
from textgauge.server.state import State

RECORD = Path(__file__).parent / "data" / "surface.txt"
MODULES = ["", ".compat", ".compat.bert_score", ".compat.evaluate", ".integrations"]
HOOKS = "measure needs scores revision cacheable parallel width aggregate".split()
DOCUMENTED = {
    "Outcome": ["statistics", "notes"],
    "Score": ["part", "low", "high", "higher_is_better"],
    "Row": ["id", "candidate", "references", "question", "source", "columns"],
}
ALSO_HANDED_OUT = ["FilterResult", "History", "MonitorResult", "TrainingResult"]
POLICY = {"accept": ["chrf >= 50"]}
# Each is run on the rows of `outputs`. Their keys that come from those rows, such as a slice's name, are recorded too.
JOBS = [
    "score rows.jsonl --min chrf=1 --by topic --cluster topic --out run --format json",
    "score rows.jsonl -m chrf --format jsonl",
    "score rows.jsonl -m exact --pass-at 1 --format json",
    "explain shut open -m chrf --format json",
    "compare rows.jsonl worse.jsonl --max-drop chrf=1 --by topic --rank --format json",
    "calibrate rows.jsonl -m chrf -m exact --human correct --by topic --max-error 0.4 --format json",
    "calibrate rows.jsonl -m chrf --human stars --format json",
    "rerank pools.jsonl -m chrf --format json",
    "rerank pools.jsonl -m chrf --format jsonl",
    "filter rows.jsonl --policy policy.toml --out kept.jsonl --rejected rejected.jsonl --format json",
    "monitor worse.jsonl --baseline run --store store --window 30 --format json",
]


def arguments(name, call, hidden=()):
    parameters = [p for p in inspect.signature(call).parameters.values() if p.name not in ("self", *hidden)]
    for place, parameter in enumerate(parameters, 1):
        spelt = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
        yield f"python {name}({spelt})"
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD:
            yield f"python {name}({spelt}) is argument {place}"
    required = [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    yield f"python {name} requires ({', '.join(required)})"


def members(name, owner, among=None):
    for member in (member for member in dir(owner) if among is None or member in among):
        value = inspect.getattr_static(owner, member)
        is_method = inspect.isfunction(value)
        protocol = member in ("__call__", "__len__", "__getitem__", "__contains__", "__bool__", "__enter__")
        if not member.startswith("_") or (protocol and is_method):
            yield f"python {name}.{member}"
            yield from arguments(f"{name}.{member}", value) if is_method and not protocol else ()


def python():
    result = tg.score(["a b", "c"], ["a", "c"], "chrf")
    with tg.Gate(POLICY) as gate:
        decision = gate.check("a", "a")
    explanation = tg.explain("a b", "a", "chrf")
    # Users are handed these, and do not make them.
    made = {
        "Result": result,
        "Comparison": tg.compare(result, result),
        "Calibration": tg.calibrate(result, [0, 1]),
        "Explanation": explanation,
        "Reranking": tg.rerank(["a", "b"], metric="chrf"),
        "Decision": decision,
    }
    for module in (import_module(f"textgauge{path}") for path in MODULES):
        for own in module.__all__:
            name, value = f"{module.__name__}.{own}", getattr(module, own)
            yield f"python {name}"
            if own in made:
                yield from members(name, made[own])
            elif own in ALSO_HANDED_OUT:
                yield from (
                    f"python {name}.{field.name}" for field in dataclasses.fields(value) if field.name[0] != "_"
                )
            elif inspect.isfunction(value):
                yield from arguments(name, value)
            elif inspect.isclass(value) and issubclass(value, Exception):
                yield from (f"python {name} is a {base.__name__}" for base in value.__mro__[1:-3])
            elif inspect.isclass(value) and issubclass(value, Metric):
                yield from arguments(name, value, hidden=["pinned"])
                # Of a metric that users make, only the settings are public. One that they subclass has its hooks too.
                if inspect.isabstract(value):
                    yield from members(name, value, among=HOOKS)
            elif inspect.isclass(value):
                yield from arguments(name, value, hidden=["details", "original", "prerequisite"])
                yield from members(name, value, among=DOCUMENTED.get(own))
    yield from (f"python textgauge.Explanation span.{field}" for field in explanation.unsupported[0]._fields)
    yield from members("textgauge.compat.evaluate.load()", import_module("textgauge.compat.evaluate").load("bertscore"))


def words_of(kind):
    if get_origin(kind) is Literal:
        return list(get_args(kind))
    return list(kind) if isinstance(kind, EnumType) else [word for part in get_args(kind) for word in words_of(part)]


def commands():
    root = get_command(app)
    for name, command in {"textgauge": root, **root.commands}.items():
        yield f"command {name}"
        required, place, kinds = [], 0, get_type_hints(inspect.unwrap(command.callback))
        for parameter in command.params:
            if parameter.param_type_name == "argument":
                place += 1
                spellings = [f"argument {place}", *[f"argument {place} repeats"] * (parameter.nargs == -1)]
            else:
                spellings = [*parameter.opts, *(f"{flag} repeats" for flag in parameter.opts[-1:] * parameter.multiple)]
                spellings += [f"{parameter.opts[-1]} {word}" for word in words_of(kinds[parameter.name])]
                spellings += [f"${parameter.envvar}"] * bool(parameter.envvar)
            required += spellings[:1] * parameter.required
            yield from (f"command {name} {spelling}" for spelling in spellings)
        yield f"command {name} requires ({', '.join(required)})"
    yield from (f"command bert-score {flag}" for flag in bert_score._parser()._option_string_actions)


def settings():
    for kind, metric in all_metrics().items():
        yield f"metric {kind}"
        yield from (f"metric {kind} gives {score}" for score in metric().score_names)
        for key, setting in settings_of(metric).items():
            yield from (f"metric {kind}:{key}{value}" for value in ("", *(f"={word}" for word in setting.words)))
    yield from (f"column {alias} is {field}" for field, aliases in ALIASES.items() for alias in (field, *aliases))
    yield from (f"textgauge.toml {key}" for key in (*config.KEYS, *config.GATES))
    yield from (f"policy {key}" for key in policy._KEYS)
    yield from (f"promptfoo {key}" for key in _promptfoo._SETTINGS)


def routes():
    state = State(ServedMetrics([tg.ChrF()], policy.policy_of(POLICY)), Access(), ServerLimits())
    server = make_app(state)
    yield from (f"http {method} {route.path}" for route in server.routes for method in route.methods)
    description = server.openapi()
    for path, methods in description["paths"].items():
        if "post" in methods:
            body = methods["post"]["requestBody"]["content"]["application/json"]["schema"]
            yield from fields(f"http POST {path}", body)
    for name, shape in description["components"]["schemas"].items():
        yield from (f"http response {name}.{field}" for field in shape["properties"])


def tools():
    for tool in asyncio.run(Server(Tools(AllowedMetrics([]), AllowedFiles(Path()))).list_tools()):
        yield f"mcp {tool.name}"
        yield from fields(f"mcp {tool.name}", tool.input_schema)


def fields(name, schema):
    yield from (f"{name} {field}" for field in schema["properties"])
    yield f"{name} requires ({', '.join(sorted(schema.get('required', ())))})"


def keys(name, value):
    for key, item in value.items() if isinstance(value, dict) else ():
        yield f"{name}.{key}"
        yield from keys(f"{name}.{key}", item)
    for item in value if isinstance(value, list) else ():
        yield from keys(f"{name}[]", item)


def printed_json():
    """Run each job in the current folder, which must be empty, and give the JSON that it prints."""

    def run(words):
        with redirect_stdout(io.StringIO()) as printed, patch.dict("os.environ", GITHUB_STEP_SUMMARY=""):
            app([*words.split(), "--quiet"], standalone_mode=False)
        return printed.getvalue()

    rows = [
        {"id": i, "reference": "shut", "candidate": "shut" if i % 4 else "open", "topic": "all"}
        | {"correct": i % 4 > 0, "stars": i % 5 or None, "system": "ab"[i % 2]}
        for i in range(60)
    ]
    pools = [{"candidates": ["shut", "open"], "reference": "shut"}]
    for name, records in {"rows": rows, "worse": [row | {"candidate": "x"} for row in rows], "pools": pools}.items():
        Path(f"{name}.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    Path("policy.toml").write_text(f"accept = {POLICY['accept']}")
    for words in JOBS:
        printed = run(words)
        yield words, json.loads(printed.partition("\n")[0] if words.endswith("jsonl") else printed)
    yield "filter jsonl", json.loads(Path("kept.jsonl").read_text().partition("\n")[0])
    run("export run store --format csv --out export")
    run("review run --out review/sheet.csv")


def outputs():
    for words, printed in printed_json():
        name, *_, form = words.split()
        yield from keys(f"{form} {name}", printed)
    for path in Path().glob("*/*.csv"):
        headings = next(csv.reader(path.read_text(encoding="utf-8-sig").splitlines()))
        yield from (f"csv {path.parent} {path.stem}.{heading}" for heading in headings)


def surface():
    with TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="ignore"):
        return {line for part in (python, commands, settings, routes, tools, outputs) for line in part()}


def recorded():
    return set(RECORD.read_text(encoding="utf-8").splitlines()) if RECORD.exists() else set()


def test_all_that_was_public_still_is_and_all_that_is_public_is_recorded():
    found, promised = surface(), recorded()
    problems = {
        "These were public, and are gone or changed. Bring them back:": promised - found,
        "These are new. If they are meant to be public, run `python tests/test_surface.py`:": found - promised,
    }
    if report := [line for heading, lines in problems.items() if lines for line in (heading, *sorted(lines))]:
        pytest.fail("\n".join(report), pytrace=False)


def values(name, value):
    """Each number, flag and single word in a JSON value, by its path. Sentences may be reworded."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from values(f"{name} {key}", item) if key not in ("version", "seconds") else ()
    if not isinstance(value, dict | list) and " " not in str(value):
        yield name, value


def test_the_commands_print_the_values_that_were_pinned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = dict(value for job in printed_json() for value in values(*job))
    pinned = json.loads((RECORD.parent / "pinned_outputs.json").read_text(encoding="utf-8"))
    expected = {f"{job} {path}": value for job, some in pinned.items() for path, value in some.items()}
    assert {path: found.get(path, "absent") for path in expected} == {
        path: pytest.approx(value, rel=1e-6) if isinstance(value, float) else value for path, value in expected.items()
    }


if __name__ == "__main__":
    before = recorded()
    added = surface() - before
    RECORD.write_text("".join(f"{line}\n" for line in sorted(before | added)), encoding="utf-8")
    print(f"Added {len(added)} lines to {RECORD}.", file=sys.stderr)
