#!/usr/bin/env bash
# The peer of benchmarks/decision.py. Only what it imports and .venv lacks is installed, so that it
# runs on .venv's torch and transformers.
set -euo pipefail
target=.tools/semantic-router
[ ! -e $target/installed ] || exit 0
.venv/bin/uv pip install --quiet --python .venv --no-deps --target $target \
    semantic-router==1.1.1 aiolimiter==1.3.0 cohere==5.21.1 colorlog==6.12.0 httpcore==1.0.9 \
    httpx==0.29.0 mistralai==1.12.4 tenacity==9.2.1 tiktoken==0.14.0 voyageai==0.2.4
touch $target/installed
