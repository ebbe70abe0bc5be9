#!/usr/bin/env bash
# Triton, in the environment that `assay triton serve` would build on first use.
set -euo pipefail
ASSAY_HOME=.tools .venv/bin/python -c \
    'from gateway_plugin.triton.environment import prepare_environment; prepare_environment()'
