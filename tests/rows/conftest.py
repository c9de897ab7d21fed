import json

import pytest

from textgauge.core.spelling import as_flag, spelling
from textgauge.rows import read_file


@pytest.fixture
def write(tmp_path):
    """Save bytes, text (as UTF-8) or a list of objects (as JSONL), and return the path."""

    def save(content, name="data"):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(write):
    return lambda content, name="data", **options: read_file(write(content, name), **options)


@pytest.fixture
def pairs(read):
    """The candidate and then the references of each row."""
    return lambda *args, **options: [(row.candidate, *row.references) for row in read(*args, **options)]


@pytest.fixture(autouse=True)
def messages_name_flags():
    with spelling(as_flag):
        yield
