"""The evaluator skill keeps to the Agent Skills format, and names only what exists."""

import re
import shlex
import textwrap
import tomllib
from pathlib import Path

import pytest
import typer
import yaml

from textgauge.analysis.policy import policy_of
from textgauge.cli.main import app
from textgauge.cli.servers import SKILL
from textgauge.integrations._mcp.tools import Tools
from textgauge.metrics.registry import as_metrics

_, FRONT, BODY = (SKILL / "SKILL.md").read_text(encoding="utf-8").split("---\n", 2)
COMMANDS = typer.main.get_command(app).commands
LINES = re.findall(r"(?:^ *|`)textgauge ([a-z][^`\n]*)", BODY, re.MULTILINE)


def flags(name):
    return {flag for parameter in COMMANDS[name].params for flag in parameter.opts} | {"--help"}


def test_the_command_finds_a_folder_in_the_skill_format(command):
    done, front = command("mcp", "--skill"), yaml.safe_load(FRONT)
    assert (done.status, Path(done.out.strip())) == (0, SKILL)
    assert front["name"] == SKILL.name
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", front["name"])
    assert front.keys() <= {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
    assert 0 < len(front["description"]) <= 1024
    assert len(front["compatibility"]) <= 500
    assert len(BODY) < 15_000


@pytest.mark.parametrize("line", LINES)
def test_each_command_line_parses(line):
    name, *words = shlex.split(line)
    given = COMMANDS[name].make_context(name, words).params
    as_metrics(given.get("metrics") or ())


def test_each_flag_metric_tool_and_policy_exists():
    named = {line.split()[0] for line in LINES}
    assert named >= {"score", "compare", "calibrate", "filter", "monitor", "serve"}
    assert set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", BODY)) <= {flag for name in named for flag in flags(name)}
    cells = re.findall(r"^\| [^|]+\? \|([^|]+)\|", BODY, re.MULTILINE)
    assert len(as_metrics(re.findall(r"`(.+?)`", "".join(cells)))) > 10
    tools = re.findall(r"`(\w+)`", BODY.partition("MCP tools")[2].partition(", use them")[0])
    assert tools == [name for name in vars(Tools) if not name.startswith("_")]
    tables = map(textwrap.dedent, re.findall(r"```toml\n(.*?) *```", BODY, re.DOTALL))
    assert policy_of(tomllib.loads("".join(tables))).llm.max_calls == 500
