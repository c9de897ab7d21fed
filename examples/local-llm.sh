#!/bin/sh
# Serve a small chat model at http://127.0.0.1:8080/v1, to try the `llm` metric with no account. Ctrl-C stops it.
#
#   pip install 'transformers[serving]'
#   sh examples/local-llm.sh [PORT] [MODEL]
#
# The default model is a 270 MB download. It is far too small to judge anything.
exec transformers serve "${2:-HuggingFaceTB/SmolLM2-135M-Instruct}" --host 127.0.0.1 --port "${1:-8080}"
