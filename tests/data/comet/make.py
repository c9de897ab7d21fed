"""Have unbabel-comet write the tiny checkpoints here, and record what it scores with them.

It needs an environment of its own:

    python -m venv peer && peer/bin/pip install unbabel-comet==2.2.7 sentencepiece==0.2.0 'setuptools<81'
    peer/bin/python tests/data/comet/make.py
"""

import json
import os
import shutil
import tempfile
from importlib.metadata import version
from pathlib import Path

import sentencepiece
import torch
import transformers
import yaml
from comet import load_from_checkpoint
from comet.models import ReferencelessRegression, RegressionMetric

HERE = Path(__file__).resolve().parent
SAMPLE = HERE.parents[2] / "src/textgauge/models/sample.txt"
CASES = {
    "sparsemax": {"layers": 11, "layer_transformation": "sparsemax", "layer_norm": False},
    "softmax-norm-max": {"pool": "max", "final_activation": "Sigmoid", "hidden_sizes": [12]},
    "reference-free": {"kind": ReferencelessRegression, "layer_transformation": "sparsemax_patch"},
    "one-layer-cls": {"layer": 1, "pool": "cls", "activations": "Softsign"},
    "unmixed": {"pool": "default"},
    "bert": {"encoder_model": "BERT"},
    "minilm": {"encoder_model": "MiniLM"},
    "rembert": {"encoder_model": "RemBERT"},
}
LONG = " ".join(SAMPLE.read_text(encoding="utf-8").split())
ROWS = [
    ("Der Zug kam spät an.", "The train arrived late.", "The train was late."),
    ("Der Zug kam spät an.", "The train was late.", "The train was late."),
    ("Der Zug kam spät an.", "", "The train was late."),
    ("", "Nothing was said.", ""),
    ("Es regnet.", "  It rains.\t", "It is raining. \n"),
    ("Ein <pad> Wort", "one <pad> word </s> and <s> more", "one [PAD] word [SEP] <unk> <mask>"),
    ("Cafe\u0301 e\u0323\u0302", "caf\u00e9 \u1112\u1161\u11ab e\u0302\u0323", "ＣＡＦＥ ﬁn ①"),
    ("今天下雨了。", "Сегодня идёт дождь.", "🌧 today"),
    (LONG[:3000], "A short answer.", "A short reference."),
    ("Kurz.", LONG[:3000], LONG[500:3500]),
]


def write_tokenizer():
    special = {"unk_id": 0, "bos_id": 1, "eos_id": 2}
    sentencepiece.SentencePieceTrainer.train(input=SAMPLE, model_prefix="sp", vocab_size=500, minloglevel=2, **special)
    # The package takes MiniLM's tokenizer from this name, for which a folder will do.
    transformers.XLMRobertaTokenizerFast("sp.model").save_pretrained("xlm-roberta-base")
    shutil.copy("xlm-roberta-base/tokenizer.json", HERE)


def write_encoder(folder, encoder_model, layers):
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2, "num_hidden_layers": layers}
    sizes |= {"vocab_size": 510, "initializer_range": 0.3}
    if encoder_model == "XLM-RoBERTa":
        config = transformers.XLMRobertaConfig(max_position_embeddings=514, type_vocab_size=1, **sizes)
    elif encoder_model == "RemBERT":
        config = transformers.RemBertConfig(input_embedding_size=8, **sizes)
    else:
        config = transformers.BertConfig(**sizes)
    config.save_pretrained(folder)
    config.save_pretrained("encoder")
    shutil.copy(
        HERE.parent / "bleurt/bleurt-tiny/vocab.txt" if encoder_model == "BERT" else HERE / "tokenizer.json", "encoder"
    )
    if encoder_model == "RemBERT":
        Path("encoder/tokenizer_config.json").write_text(json.dumps({
            "pad_token": "<pad>", "cls_token": "<s>", "bos_token": "<s>", "sep_token": "</s>", "eos_token": "</s>",
            "mask_token": "<mask>",
        }))  # fmt: skip


def scores_of(name, kind=RegressionMetric, layers=2, encoder_model="XLM-RoBERTa", **settings):
    folder = HERE / name
    shutil.rmtree("encoder", ignore_errors=True)
    write_encoder(folder / "encoder", encoder_model, layers)
    torch.manual_seed(0)
    settings = {"hidden_sizes": [24, 8], "pretrained_model": "encoder", "encoder_model": encoder_model} | settings
    model = kind(load_pretrained_weights=False, **settings)
    with torch.no_grad():
        # Biases, norms and the mix start at 0 or 1, where mistakes do not show.
        for parameter in model.parameters():
            parameter += torch.randn_like(parameter) * (0.3 if parameter.numel() == 1 else 0.1)
    path = folder / "checkpoints/model.ckpt"
    path.parent.mkdir(exist_ok=True)
    saved = {"state_dict": model.state_dict(), "hyper_parameters": dict(model.hparams)}
    torch.save(saved | {"pytorch-lightning_version": version("pytorch-lightning")}, path)
    (folder / "hparams.yaml").write_text(yaml.safe_dump(dict(model.hparams)))
    samples = [dict(zip(("src", "mt", "ref"), row, strict=True)) for row in ROWS]
    return load_from_checkpoint(path).predict(samples, batch_size=4, gpus=0, num_workers=0, progress_bar=False).scores


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_tokenizer()
        scores = {name: scores_of(name, **settings) for name, settings in CASES.items()}
    versions = {package: version(package) for package in ("unbabel-comet", "transformers", "torch")}
    expected = {"versions": versions, "rows": ROWS, "scores": scores}
    (HERE / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
