"""Cheap arithmetic: its error, its choice, and its prepared weights."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import DATA, SHORT_PAIRS, TINY, scored, sentences, signature

import textgauge as tg
from textgauge.models.device.hardware import Cpu, cpu
from textgauge.models.precision import search as fitting
from textgauge.models.precision import selection as precision
from textgauge.models.precision.int8 import Int8Kernel, int8_works, quantise
from textgauge.models.precision.plan import Plan, load_plan, save_plan

needs_int8 = pytest.mark.skipif(not (cpu().avx2 and int8_works()), reason="needs an int8 kernel")
CANDIDATES = [c for c, _ in SHORT_PAIRS] + [" ".join(c for c, _ in SHORT_PAIRS[i : i + 3]) for i in range(26)]
REFERENCES = [r for _, r in SHORT_PAIRS] + [" ".join(r for _, r in SHORT_PAIRS[i : i + 3]) for i in range(26)]


def f1(model, kind, rows=slice(None), layer=None):
    result = scored(CANDIDATES[rows], REFERENCES[rows], model, layer=layer, run={"precision": kind})
    return result["bertscore.f1"], signature(result).split("precision=")[1].split(",")[0]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTGAUGE_HOME", str(tmp_path / "home"))
    tg.unload_models()
    yield tmp_path / "home"
    tg.unload_models()


@needs_int8
@pytest.mark.parametrize(("model", "layer"), [("distilroberta-base", 5), ("albert-base-v2", 1)])
def test_fast_is_within_its_bound_and_blind_to_neighbours(model, layer):
    (exact, _), (fast, used) = (f1(model, kind, layer=layer) for kind in ("fp32", "fast"))
    assert used.startswith("int8")
    assert used.endswith("+attn16") == (cpu().bf16 and model == "distilroberta-base")
    assert 0 < np.abs(fast - exact).mean() <= 1.5e-3
    assert np.abs(fast - exact).max() <= 1e-2
    for i in (3, 6, 10, 27, 30, 45):
        assert f1(model, "fast", slice(i, i + 1), layer)[0][0] == pytest.approx(fast[i], abs=1e-6)


def test_short_texts_are_exact_whether_they_are_few_or_all():
    short = ["Yes", "It rained."], ["No", "Rain fell."]
    exact = scored(*short)["bertscore.f1"]
    for company in ([], sentences(80, words=(20, 25))):
        result = scored(short[0] + company, short[1] + company[::-1], run={"precision": "bf16"})
        assert result["bertscore.f1"][:2] == pytest.approx(exact, abs=1e-6)


@pytest.mark.parametrize("kind", ["bf16", "fp16", pytest.param("int8", marks=needs_int8)])
def test_each_type_can_be_asked_for_by_name(kind):
    (exact, _), (cheap, used) = f1(TINY, "fp32"), f1(TINY, kind)
    assert used.startswith(kind)
    assert 0 < np.abs(cheap - exact).max() <= 1e-2


@needs_int8
def test_the_avx2_path_is_right_on_any_x86():
    program = (
        "import json, sys, textgauge as tg; texts = json.load(sys.stdin);"
        "metric = 'bertscore:model=distilroberta-base,layer=1';"
        "runs = [tg.score(*texts, metric, precision=p) for p in ('fp32', 'fast')];"
        "print(json.dumps([[r['bertscore.f1'].tolist(), str(r.summary)] for r in runs]))"
    )
    forced = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2"}
    texts = json.dumps([CANDIDATES, REFERENCES])
    done = subprocess.run(
        [sys.executable, "-c", program], input=texts, env=forced, capture_output=True, text=True, check=True
    )
    (exact, _), (fast, used) = json.loads(done.stdout)
    np.testing.assert_allclose(exact, f1("distilroberta-base", "fp32", layer=1)[0], atol=1e-5)
    assert "precision=int8w7," in used
    assert 0 < np.abs(np.subtract(fast, exact)).mean() <= 1.5e-3


@needs_int8
@pytest.mark.parametrize(("inputs", "outputs"), [(256, 512), (512, 256), (72, 100), (33, 7)])
def test_int8_bears_huge_channels_and_huge_tokens(inputs, outputs):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(64, inputs), torch.randn(outputs, inputs), torch.randn(outputs)
    x[:, 3] = 30 + 10 * x[:, 3]
    kernel = Int8Kernel(quantise((weight, bias), x.mean(0), x.std(0)))
    x[0] *= 1000
    x[1] = 0
    expected = x @ weight.T + bias
    assert (
        (kernel(x) - expected).norm(dim=1) <= 0.04 * expected.norm(dim=1) + 0.02 * expected[2:].norm(dim=1).mean()
    ).all()


@needs_int8
def test_the_product_that_would_break_the_bound_keeps_higher_precision(home, monkeypatch):
    calls = []

    def spoil_one(parameters, mean, deviation):
        tensors = quantise(parameters, mean, deviation)
        if tensors["weight"].shape == (128, 512):
            calls.append(1)
            tensors["weight"] = tensors["weight"].roll(1, 1)
        return tensors

    monkeypatch.setattr(fitting, "quantise", spoil_one)
    (exact, _), (cheap, used) = f1(TINY, "fp32"), f1(TINY, "int8")
    assert calls
    assert "-3of4" in used
    assert np.abs(cheap - exact).max() <= 1e-2


def test_a_model_that_overflows_a_type_stays_in_fp32_with_a_warning(home, tiny, saved):
    import copy

    model = copy.deepcopy(tiny[0])
    for parameter in (p for name, p in model.named_parameters() if ".dense.weight" in name or "value.weight" in name):
        parameter.data *= 1e6
    folder = saved(model)
    with pytest.warns(tg.TextgaugeWarning, match="would break the error bound"):
        result = scored(sentences(5), sentences(5, 1), folder, layer=2, run={"precision": "fp16"})
    assert "precision=fp32" in signature(result)
    assert np.isfinite(result["bertscore.f1"]).all()


def test_t5_stays_exact():
    with pytest.warns(tg.TextgaugeWarning, match="would break the error bound"):
        assert f1("t5-small", "fast", slice(3))[1] == "fp32"


@needs_int8
def test_prepared_weights_are_reused_and_a_damaged_file_is_made_again(home, monkeypatch):
    first, _ = f1(TINY, "int8")
    tg.unload_models()
    with monkeypatch.context() as patch:
        patch.setattr(precision, "fit", None)
        assert (f1(TINY, "int8")[0] == first).all()
    path = max(home.glob("prepared-*/*"), key=lambda path: path.stat().st_size)
    whole = path.read_bytes()
    for damaged in (
        whole[:-999] + bytes(999),
        whole[:-999],
        b"\xff" * 8 + whole[8:],
        whole.replace(b"int8", b"fp16", 1),
    ):
        tg.unload_models()
        path.write_bytes(damaged)
        assert (f1(TINY, "int8")[0] == first).all()
        assert path.stat().st_size == len(whole)


def test_writers_of_one_plan_need_no_lock_and_never_show_half_of_it(tmp_path):
    plan, path = Plan("int8", ["int8"], {0: {"weight": torch.ones(500, 500, dtype=torch.int8)}}), tmp_path / "plan"

    def write_and_read(_):
        save_plan(path, plan)
        return load_plan(path).quantised[0]["weight"].sum()

    with ThreadPoolExecutor(4) as pool:
        assert all(total == 250_000 for total in pool.map(write_and_read, range(16)))
    assert list(tmp_path.iterdir()) == [path]


def test_a_home_that_cannot_be_written_costs_only_time(home):
    home.write_text("a file where the folder should be")
    with pytest.warns(tg.TextgaugeWarning) as warned:
        assert f1(TINY, "bf16")[1] == "bf16"
    assert any("TEXTGAUGE_HOME" in str(warning.message) for warning in warned)


AVX2 = Cpu(avx2=True, avx512=False, vnni=False, bf16=False, fp16=False)
AVX512 = Cpu(avx2=True, avx512=True, vnni=True, bf16=True, fp16=False)
OTHER = Cpu(avx2=False, avx512=False, vnni=False, bf16=False, fp16=False)


@pytest.mark.parametrize(
    ("machine", "device", "asked", "width", "types", "warns"),
    [
        (AVX512, "cpu", "fast", 768, ["int8", "bf16"], False),
        (AVX512, "cpu", "fast", 128, [], False),
        (AVX512, "cpu", "fp16", 768, ["fp16"], True),
        (AVX2, "cpu", "fast", 768, ["int8"], False),
        (AVX2, "cpu", "bf16", 768, ["bf16"], True),
        (OTHER, "cpu", "fast", 768, [], False),
        (AVX2, "cuda", "fast", 768, ["fp16"], False),
        (OTHER, "mps", "bf16", 768, ["bf16"], False),
    ],
)
def test_types_follow_the_hardware(monkeypatch, machine, device, asked, width, types, warns):
    monkeypatch.setattr(precision, "cpu", lambda: machine)
    monkeypatch.setattr(precision, "int8_works", lambda: True)
    found, warnings = precision.types_to_try(asked, torch.device(device), width)
    assert (found, any("emulates" in warning for warning in warnings)) == (types, warns)


@needs_int8
def test_only_a_trained_head_gets_the_wider_bound_and_only_without_bf16(home, monkeypatch):
    def judged(machine, kind):
        tg.unload_models()
        monkeypatch.setattr(precision, "cpu", lambda: machine)
        result = tg.score(CANDIDATES, REFERENCES, tg.Judge(model=str(DATA / "judge-v1")), precision=kind)
        return result["judge"], signature(result)

    monkeypatch.setattr(fitting, "_CHEAP_BOUND", fitting.Bound(0, 0))
    (exact, _), (cheap, used) = judged(AVX2, "fp32"), judged(AVX2, "int8")
    assert "precision=int8" in used
    assert 0 < np.abs(cheap - exact).max() < 3e-2
    with pytest.warns(tg.TextgaugeWarning, match="would break the error bound"):
        assert f1(TINY, "int8")[1] == "fp32"
    with pytest.warns(tg.TextgaugeWarning, match="would break the error bound"):
        assert "precision=fp32" in judged(AVX512, "int8")[1]


def test_int8_on_a_gpu_is_refused():
    with pytest.raises(tg.SettingsError, match="CPU only"):
        precision.types_to_try("int8", torch.device("cuda"), 768)
