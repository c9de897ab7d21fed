"""Batches, threads, running out of memory, and matching."""

import gc
import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import TINY, scored, sentences, table

import textgauge as tg
from textgauge.core.rows import STREAMING, Row
from textgauge.core.runtime import Runtime, available_cores
from textgauge.models.encoder.bert import Bert
from textgauge.models.encoder.packed import Packed
from textgauge.models.encoder.scheduler import plan_batches
from textgauge.models.matching import Embedded, mean_best_cosines, nearest


@given(
    st.lists(st.integers(1, 600), max_size=80), st.integers(16, 1024), st.integers(1, 8), st.sampled_from([None, 1, 3])
)
def test_batches_hold_each_text_once_within_the_budget_longest_first(lengths, budget, streams, most):
    batches = plan_batches(lengths, budget, streams, most)
    assert sorted(i for batch in batches for i in batch) == list(range(len(lengths)))
    sizes = [[lengths[i] for i in batch] for batch in batches]
    assert all(batch == sorted(batch, reverse=True) and (sum(batch) <= budget or len(batch) == 1) for batch in sizes)
    assert all(len(batch) <= (most or len(lengths)) for batch in sizes)
    assert [batch[0] for batch in sizes] == sorted((batch[0] for batch in sizes), reverse=True)


@given(st.lists(st.lists(st.integers(0, 1), max_size=3), min_size=1, max_size=8))
def test_packed_texts_are_the_same_where_their_lists_are(texts):
    pairs = list(itertools.product(range(len(texts)), repeat=2))
    same = Packed.of([np.array(ids, np.int64) for ids in texts]).are_same(np.array(pairs))
    assert same.tolist() == [texts[first] == texts[second] for first, second in pairs]


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory."),
        RuntimeError("MPS backend out of memory"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 9 bytes."),
    ],
)
def test_the_budget_halves_until_batches_fit(monkeypatch, error):
    texts = sentences(100), sentences(100, 1)
    expected, original, failures, room = table(scored(*texts)), Bert.__call__, [], 100

    def cramped(self, batch, every_layer=False):
        if sum(map(len, batch)) > room:
            failures.append(len(batch))
            raise error
        return original(self, batch, every_layer)

    monkeypatch.setattr(Bert, "__call__", cramped)
    np.testing.assert_allclose(table(scored(*texts, run={"threads": 1})), expected, atol=1e-6)
    assert 1 <= len(failures) <= 5
    room = 2
    with pytest.raises(tg.ModelError, match="ran out of memory"):
        scored(*texts)


def test_threads_limits_the_streams_and_each_stream_has_one_thread(monkeypatch):
    seen, original = set(), Bert.__call__

    def spy(self, *arguments):
        seen.add((threading.current_thread().name, torch.get_num_threads()))
        return original(self, *arguments)

    monkeypatch.setattr(Bert, "__call__", spy)
    scored(sentences(400), sentences(400, 1), run={"threads": 1})
    assert seen == {("textgauge_0", 1)}


def test_a_callers_autocast_does_not_lower_the_precision():
    texts = sentences(20), sentences(20, 1)
    with torch.autocast("cpu", torch.bfloat16):
        inside = table(scored(*texts))
    assert (inside == table(scored(*texts))).all()


def test_calls_leave_the_process_as_they_found_it_even_from_several_threads():
    def state():
        in_new_thread = ThreadPoolExecutor(1).submit(torch.get_num_threads).result()
        return (
            torch.get_num_threads(),
            in_new_thread,
            torch.get_rng_state().tolist(),
            torch.is_grad_enabled(),
            dict(os.environ),
            gc.get_threshold(),
        )

    texts = sentences(200), sentences(200, 1)
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        before = state()
        with ThreadPoolExecutor(3) as pool:
            results = list(pool.map(lambda _: table(scored(*texts)), range(6)))
        assert (np.array(results) == table(scored(*texts))).all()
        assert state() == before
    finally:
        torch.set_num_threads(threads)


def test_an_open_scorer_leaves_the_callers_threads_alone():
    def settings():
        return torch.get_num_threads(), ThreadPoolExecutor(1).submit(torch.get_num_threads).result()

    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(3)
        with closing(tg.BERTScore(model=TINY).prepare(STREAMING, Runtime())) as held:
            held.start([Row(id="1", candidate="a b", references=("a c",))])()
            assert settings() == (3, 3)
            torch.set_num_threads(4)
            scored("a b", "a c")
            assert settings() == (4, 4)
        assert settings() == (4, 4)
    finally:
        torch.set_num_threads(threads)


def test_a_training_loops_low_precision_is_set_aside_and_put_back(monkeypatch):
    seen, original = set(), Bert.__call__
    monkeypatch.setattr(Bert, "__call__", lambda *a: seen.add(torch.get_float32_matmul_precision()) or original(*a))
    torch.set_float32_matmul_precision("medium")
    try:
        scored(sentences(20), sentences(20, 1))
        assert (seen, torch.get_float32_matmul_precision()) == ({"highest"}, "medium")
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 16),
        ({"sys/fs/cgroup/cpu.max": "max 100000"}, 16),
        ({"sys/fs/cgroup/cpu.max": "250000 100000"}, 3),
        ({"sys/fs/cgroup/cpu.max": "10000 100000"}, 1),
        (
            {
                "proc/self/cgroup": "0::/a/b",
                "sys/fs/cgroup/a/cpu.max": "400000 100000",
                "sys/fs/cgroup/a/b/cpu.max": "max 1",
            },
            4,
        ),
        ({"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "200000\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n"}, 2),
        ({"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1\n", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000\n"}, 16),
    ],
)
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert available_cores(tmp_path) == cores


def test_matching_equals_the_whole_matrix_even_where_every_cosine_is_negative():
    vectors = torch.rand(2600, 2, 8, generator=torch.Generator().manual_seed(0))
    vectors[1300:] *= -1
    starts, sizes = np.array([0, 3, 1300, 1309, 2599]), np.array([3, 1297, 9, 1290, 1])
    texts, pairs = Embedded(vectors, starts, sizes), np.array([(0, 2), (1, 3), (0, 4), (3, 1)])
    weights = np.random.default_rng(0).random(2600)
    for pair, found in zip(pairs, mean_best_cosines(texts, pairs, weights), strict=True):
        whole = np.einsum("ild,jld->lij", *map(texts.of, pair))
        first, second = (weights[starts[text] :][: sizes[text]] for text in pair)
        np.testing.assert_allclose(found.T, [whole.max(2) @ first, whole.max(1) @ second], rtol=1e-5)


def test_each_tokens_nearest_is_found_across_blocks(monkeypatch):
    monkeypatch.setattr("textgauge.models.matching._COSINES_AT_ONCE", 1)
    first, second = torch.randn(70, 8, generator=torch.Generator().manual_seed(0)).split([50, 20])
    whole = (first @ second.T).numpy()
    for (cosines, places), axis in zip(nearest(first, second), (1, 0), strict=True):
        np.testing.assert_allclose(cosines, whole.max(axis), rtol=1e-5)
        assert (places == whole.argmax(axis)).all()


@pytest.mark.parametrize(
    ("device", "message"), [("tpu", "Choose from"), ("cuda:99", "finds no device"), ("cpu:x", "Choose")]
)
def test_a_device_that_is_not_there_is_refused(device, message):
    with pytest.raises(tg.SettingsError, match=message):
        scored("a", "b", run={"device": device})
