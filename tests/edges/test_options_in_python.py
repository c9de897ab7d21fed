"""Whatever a command can be told, its Python function can too."""

import inspect

import pytest
from typer.main import get_command

import textgauge as tg
from textgauge.cli.main import app

COMMANDS = get_command(app).commands
NOT_JOBS = {"serve", "mcp", "metrics", "bert-score"}
# These say how the command prints, or where its defaults are.
ONLY_FOR_A_TERMINAL = {"format", "quiet", "config", "help"}
IN_PYTHON = {"column": "fields", "tag": "tags", "metric": "metrics"}


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - NOT_JOBS))
def test_each_option_of_a_command_is_a_keyword_of_its_function(name):
    keywords = inspect.signature(getattr(tg, name)).parameters
    flags = [
        option.opts[-1] if option.opts[-1].startswith("--") else option.opts[0] for option in COMMANDS[name].params
    ]
    names = {flag[2:].replace("-", "_") for flag in flags if flag.startswith("--")} - ONLY_FOR_A_TERMINAL
    assert names
    assert sorted(name for name in names if name not in keywords and IN_PYTHON.get(name) not in keywords) == []
