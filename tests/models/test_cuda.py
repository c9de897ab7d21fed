"""The code for NVIDIA GPUs. Without one, its sums are emulated and its kernels run in Triton's interpreter."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from support import DEBERTA_V3, TINY, random_model, scored, sentences, table

from textgauge.models.cuda import split
from textgauge.models.cuda.fused import FusedPasses, checked_passes
from textgauge.models.encoder import bert
from textgauge.models.encoder.passes import PLAIN_PASSES
from textgauge.models.loading import pool
from textgauge.models.loading.pool import get_model
from textgauge.models.precision import selection as precision

CPU = torch.device("cpu")
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
on_a_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")


@pytest.fixture
def splitting(monkeypatch):
    """Split products on the CPU, in a pool of models that no other test sees."""
    monkeypatch.setattr(precision, "split_pays", lambda _: True)
    monkeypatch.setattr(pool, "_loaded", {})
    calls, original = [], split.SplitKernel.product
    monkeypatch.setattr(split.SplitKernel, "product", lambda *a: calls.append(1) or original(*a))
    return calls


@pytest.mark.parametrize("scale", [1e-2, 1, 1e3])
def test_a_split_product_is_as_accurate_as_fp32(scale):
    generator = torch.Generator().manual_seed(0)
    x, weight, bias = (torch.randn(shape, generator=generator) for shape in ((9, 256), (40, 256), (40,)))
    x, weight, bias = x * scale, weight / 50, bias * scale
    exact = x.double() @ weight.double().T + bias
    assert (split.SplitKernel((weight, bias), CPU)(x) - exact).abs().max() < 1e-6 * exact.abs().max()


def test_split_products_give_exact_scores_under_the_same_signature(request):
    texts = sentences(30), sentences(30, 1)
    expected = scored(*texts, run={"device": "cpu"})
    calls = request.getfixturevalue("splitting")
    scored("a", "b", run={"device": "cpu"})
    calls.clear()
    found = scored(*texts, run={"device": "cpu"})
    assert calls
    assert found.summary["scores"]["bertscore.f1"]["signature"].endswith(
        expected.summary["scores"]["bertscore.f1"]["signature"]
    )
    np.testing.assert_allclose(table(found), table(expected), atol=2e-6)


def test_a_product_that_would_overflow_fp16_stays_in_fp32(saved, request):
    model = random_model("bert")
    model.encoder.layer[0].intermediate.dense.bias.data[3] = 1e5
    model.encoder.layer[0].output.dense.weight.data[:, 3] *= 1e-5
    texts, folder = (sentences(10), sentences(10, 1)), str(saved(model))
    expected = table(scored(*texts, folder, layer=3, run={"device": "cpu"}))
    request.getfixturevalue("splitting")
    np.testing.assert_allclose(table(scored(*texts, folder, layer=3, run={"device": "cpu"})), expected, atol=1e-5)


@pytest.mark.skipif(not (INTERPRETED or torch.cuda.is_available()), reason="run by the test below")
@pytest.mark.parametrize(("kind", "settings"), [("roberta", {}), ("deberta-v2", DEBERTA_V3)])
def test_the_fused_kernels_give_the_states_of_plain_pytorch(saved, monkeypatch, kind, settings):
    model, device = (
        get_model(str(saved(random_model(kind, **settings)))),
        torch.device("cpu" if INTERPRETED else "cuda"),
    )
    texts = [np.random.default_rng(n).integers(2, 99, n) for n in (70, 17, 5, 1)]
    with torch.inference_mode():
        expected = bert.Bert(model, 1, CPU)(texts)
        encoder = bert.Bert(model, 1, device)
        for product in encoder.products:
            product.use(lambda product=product: split.SplitKernel(product.read(), device))
        monkeypatch.setattr(encoder, "_passes", FusedPasses)
        monkeypatch.setattr(bert, "graph_rows", lambda _: None)
        np.testing.assert_allclose(encoder(texts).cpu(), expected, atol=5e-5)


@pytest.mark.skipif(INTERPRETED or torch.cuda.is_available() or not find_spec("triton"), reason="needs Triton alone")
def test_the_fused_kernels_in_tritons_interpreter():
    # Triton reads the variable as it is imported.
    command = [
        sys.executable,
        "-m",
        "pytest",
        __file__,
        "-k",
        "states_of_plain_pytorch",
        "-p",
        "no:cacheprovider",
        "-n0",
    ]
    done = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert "2 passed" in done.stdout, done.stdout


@on_a_gpu
@pytest.mark.parametrize(("arithmetic", "bound"), [("fp32", 1e-5), ("fast", 1e-3)])
def test_a_gpu_gives_the_cpus_scores_whatever_the_caller_allows(arithmetic, bound):
    texts = [*sentences(300), " ".join(sentences(60, 2))], [*sentences(100, 1) * 3, " ".join(sentences(90, 3))]
    torch.set_float32_matmul_precision("high")
    try:
        with torch.autocast("cuda"):
            found = table(scored(*texts, TINY, run={"device": "cuda", "precision": arithmetic}))
    finally:
        torch.set_float32_matmul_precision("highest")
    np.testing.assert_allclose(found, table(scored(*texts, run={"device": "cpu"})), atol=bound)


@on_a_gpu
def test_a_replayed_graph_scores_each_new_pair():
    texts = sentences(12), sentences(12, 1)
    alone = [table(scored(*pair, run={"device": "cuda"}))[:, 0] for pair in zip(*texts, strict=True)]
    np.testing.assert_allclose(np.transpose(alone), table(scored(*texts, run={"device": "cpu"})), atol=1e-5)


@pytest.mark.parametrize("fault", [ImportError("no Triton"), 1.001, None])
def test_fused_passes_are_used_only_where_they_give_the_plain_ones_states(monkeypatch, fault):
    def encode(passes):
        if passes is not PLAIN_PASSES and isinstance(fault, Exception):
            raise fault
        return torch.ones(4) * (1 if passes is PLAIN_PASSES else fault or 1)

    monkeypatch.setattr(FusedPasses, "__init__", lambda _: None)
    assert (checked_passes(encode, torch.float32) is PLAIN_PASSES) == bool(fault)


def test_an_encoder_checks_the_fused_passes_on_its_own_model(monkeypatch):
    monkeypatch.setattr(FusedPasses, "__init__", lambda _: None)
    with torch.inference_mode():
        assert bert.Bert(get_model(TINY), 1, CPU)._checked_passes is PLAIN_PASSES
        for step in ("attention", "linear", "add_norm"):
            monkeypatch.delattr(FusedPasses, step)
        assert isinstance(bert.Bert(get_model(TINY), 1, CPU)._checked_passes, FusedPasses)
