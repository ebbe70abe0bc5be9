#!/usr/bin/env bash
# lm-evaluation-harness runs the tasks that the benchmark agent exports. It needs no torch for that.
set -euo pipefail
target=.tools/lm-eval
[ ! -e $target/installed ] || exit 0
.venv/bin/python -m venv --without-pip $target
.venv/bin/uv pip install --quiet --python $target lm-eval==0.4.13
touch $target/installed
