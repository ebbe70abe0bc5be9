#!/usr/bin/env bash
# Generates assay/v1 from proto/. With --check, fails if what is committed is out of date.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH="$PWD/.venv/bin:$PATH"

out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
python -m grpc_tools.protoc -I proto --python_out="$out" --grpc_python_out="$out" \
    --mypy_out=quiet:"$out" --mypy_grpc_out=quiet:"$out" proto/assay/v1/*.proto

if [ "${1:-}" = --check ]; then
    diff -r -x __init__.py -x __pycache__ "$out/assay/v1" assay/v1 ||
        { echo "assay/v1 is out of date: run 'make proto'" >&2; exit 1; }
else
    rm -f assay/v1/*_pb2*
    cp "$out"/assay/v1/* assay/v1/
fi
