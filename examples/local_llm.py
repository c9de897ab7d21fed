"""Serve a small chat model at http://127.0.0.1:8080/v1, to try the `llm` metric with no account. Ctrl-C stops it.

    pip install gguf    # and llama.cpp's llama-server, from conda-forge or Homebrew
    python examples/local_llm.py [--port 8080] [any other flags of llama-server]

The model is a 270 MB download. It is far too small to judge anything.
"""

import json
import os
import shutil
import sys
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def convert(target: Path) -> None:
    """Write the publisher's weights in llama.cpp's format."""
    import gguf
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file

    folder = Path(snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"]))
    config, tokenizer, chat = (
        json.loads((folder / f"{name}.json").read_bytes()) for name in ("config", "tokenizer", "tokenizer_config")
    )
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])

    vocabulary, added = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in added else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(chat["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half_head = config["hidden_size"] // config["num_attention_heads"] // 2
    for name, weight in load_file(folder / "model.safetensors").items():
        if "q_proj" in name or "k_proj" in name:
            # llama.cpp rotates neighbouring values of a head, where transformers pairs its two halves.
            weight = weight.unflatten(0, (-1, 2, half_head)).transpose(1, 2).flatten(0, 2)
        values = weight.half() if weight.ndim > 1 else weight.float()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    server = shutil.which("llama-server") or sys.exit("llama-server is not on the PATH. Install llama.cpp.")
    file = Path(os.environ.get("TEXTGAUGE_HOME", "~/.cache/textgauge")).expanduser() / "SmolLM2-135M-Instruct.gguf"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        convert(file.with_suffix(".partial"))
        file.with_suffix(".partial").replace(file)
    os.execv(server, [server, "-m", str(file), "--alias", MODEL, "--host", "127.0.0.1", *sys.argv[1:]])
