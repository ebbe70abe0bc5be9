#!/usr/bin/env bash
# LiteLLM and its proxy, in an environment of their own. The version is exact, since two of its
# past releases (1.82.7 and 1.82.8) were malicious.
set -euo pipefail
[ ! -e .tools/litellm/installed ] || exit 0
.venv/bin/python -m venv --without-pip .tools/litellm
.venv/bin/uv pip install --quiet --python .tools/litellm \
    'litellm[proxy]==1.108.22' grpcio 'protobuf>=6.33.5,<7'
touch .tools/litellm/installed
