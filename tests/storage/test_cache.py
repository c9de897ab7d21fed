"""The result cache saves work, and is never believed when damaged."""

import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support import DATA, TINY, Length, scored, sentences, table

import textgauge as tg

TEXTS = sentences(300), sentences(300, 1)


def run(folder, candidates=TEXTS[0], references=TEXTS[1], metric=None, **options):
    Length.seen.clear()
    return tg.score(candidates, references, metric or Length(), cache=folder, **options)


def test_only_what_changed_is_scored_again(tmp_path):
    run(tmp_path)
    changed = [*TEXTS[0][:7], "new", *TEXTS[0][8:]]
    result = run(tmp_path, changed, metric=Length(name="renamed"))
    assert Length.seen == ["8"]
    assert (result["renamed"] == tg.score(changed, TEXTS[1], Length())["length"]).all()
    run(tmp_path, metric=Length(extra=1))
    assert len(Length.seen) == 300


def test_notes_are_kept_and_idf_from_other_references_is_not_reused(tmp_path):
    texts, options = (["word " * 600, "a cat"], ["a dog", "the dog"]), {"long": "truncate", "idf": True}
    first, second = (scored(*texts, run={"cache": tmp_path}, **options) for _ in range(2))
    assert list(first.records()) == list(second.records())
    assert second.notes[0]
    other = texts[0], ["a cat", "the dog"]
    assert table(scored(*other, run={"cache": tmp_path}, **options)) == pytest.approx(table(scored(*other, **options)))


def test_a_changed_value_is_noticed(tmp_path):
    first = run(tmp_path)
    with closing(sqlite3.connect(next(tmp_path.iterdir()))) as database, database:
        database.execute("UPDATE outcomes SET value = CAST('[[1, 1], []]' AS BLOB)")
    with pytest.warns(tg.TextgaugeWarning, match="damaged"):
        assert (run(tmp_path)["length"] == first["length"]).all()
    run(tmp_path)
    assert not Length.seen


@pytest.mark.parametrize("seed", range(12))
def test_random_damage_never_changes_a_score(tmp_path, seed):
    first, generator = run(tmp_path), random.Random(seed)
    path = next(tmp_path.iterdir())
    content = bytearray(path.read_bytes())
    for _ in range(10):
        content[generator.randrange(200 if seed < 4 else len(content))] = generator.randrange(256)
    path.write_bytes(content[: len(content) // 2] if seed % 3 == 0 else content)
    # Damage found late in a run takes that run's earlier entries with it, so the third run is the first all cached.
    for _ in range(3):
        assert (run(tmp_path)["length"] == first["length"]).all()
    assert not Length.seen


def test_the_limit_holds_and_the_least_recently_used_go_first(tmp_path):
    for seed in range(10, 16):
        run(tmp_path, cache_limit=0.1)
        run(tmp_path, sentences(300, seed), cache_limit=0.1)
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 100_000
    run(tmp_path, cache_limit=0.1)
    assert not Length.seen
    run(tmp_path, sentences(300, 10), cache_limit=0.1)
    assert len(Length.seen) == 300


def test_runs_can_share_a_cache_at_once(tmp_path):
    with ThreadPoolExecutor(3) as pool:
        summaries = list(pool.map(lambda _: run(tmp_path).summary, range(3)))
    assert summaries == [tg.score(*TEXTS, Length()).summary] * 3


def test_a_cache_of_format_1_is_still_read(command, tmp_path, encoded):
    words = ["score", DATA / "stored-rows.jsonl", "-m", f"bertscore:model={TINY}"]
    cached = command(*words, "--cache", shutil.copytree(DATA / "cache-v1", tmp_path / "cache"))
    assert not encoded
    assert cached == command(*words)
