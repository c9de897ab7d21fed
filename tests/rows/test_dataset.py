import errno
import subprocess
import sys
import tempfile
import tracemalloc

import pytest
import xxhash

from textgauge.core.errors import StorageError
from textgauge.core.rows import Row
from textgauge.rows import Dataset, from_sequences


def many(count):
    return (Row(id=str(number), candidate=f"{number:>5000}") for number in range(count))


def test_iterators_are_independent():
    data = Dataset.from_rows(many(100), "rows")
    assert list(zip(data, data, strict=True)) == [(row, row) for row in many(100)]
    assert (len(data), data.characters, data.name, data.fields) == (100, 500_000, "rows", frozenset())


def test_rows_are_not_held_in_memory():
    tracemalloc.start()
    try:
        assert sum(1 for _ in Dataset.from_rows(many(6000), "30 MB of rows")) == 6000
        assert tracemalloc.get_traced_memory()[1] < 15_000_000
    finally:
        tracemalloc.stop()


def test_every_part_of_a_row_changes_the_fingerprint():
    changes = [{}, {"id": "2"}, {"candidate": "b"}, {"references": ("",)}, {"question": ""}, {"source": ""}]
    rows = [Row(**{"id": "1", "candidate": "a"} | change) for change in [*changes, {"columns": {"x": 1}}]]
    assert len({Dataset.from_rows([row], "rows").fingerprint for row in rows}) == len(rows)


def test_repeated_ids_give_one_warning():
    (warning,) = Dataset.from_rows([Row(id=key, candidate="") for key in "abcbb"], "rows").warnings
    assert "'b'" in warning


def test_a_full_disk_is_reported_and_small_input_needs_none(monkeypatch):
    def full(*args, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(tempfile, "TemporaryFile", full)
    assert len(Dataset.from_rows(many(10), "rows")) == 10
    with pytest.raises(StorageError, match=r"No space left.*TMPDIR"):
        Dataset.from_rows(many(2000), "rows")


def test_reading_text_imports_nothing_heavy(write):
    script = "import sys, textgauge.rows as i; i.read_file(sys.argv[1]); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, write("mt\né\n")], capture_output=True, text=True, check=True)
    assert not {"pandas", "torch", "pyarrow", "python_calamine", "charset_normalizer"} & set(done.stdout.split())


def test_a_row_is_read_the_same_alone_and_among_many(read):
    odd = [
        {"id": 7, "output": 1.5, "gold": ["a", ""], "context": [], "n": {"deep": [1]}},
        {"id": "x", "output": "<think>a</think>b", "gold": None, "question": "é\ud83d"},
        {"id": "y", "output": None, "gold": "", "context": "c"},
    ]
    plain = [{"id": f"r{number}", "output": "a", "gold": "b"} for number in range(1500)]
    data = read([*plain, *odd, *plain])
    rows = list(data)
    assert rows[1500:1503] == [next(iter(read([one], "one.jsonl"))) for one in odd]
    assert rows[:1500] == rows[1503:] == [Row(id=one["id"], candidate="a", references=("b",)) for one in plain]
    assert data.sizes.tolist() == [row.characters for row in rows]
    assert data.random_rows(10**6) == rows
    assert len(data.random_rows(50)) == 50


def test_the_fingerprint_is_that_which_stored_runs_have():
    data = from_sequences(["é", None], [["a", "b"], None], columns={"n": [1.5, None]})
    stored = '["1","é",["a","b"],null,null,{"n":1.5}]["2","",[],null,null,{"n":null}]'
    assert data.fingerprint == xxhash.xxh3_128_hexdigest(stored.encode())
