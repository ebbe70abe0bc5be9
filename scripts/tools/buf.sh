#!/usr/bin/env bash
# buf lints the API.
set -euo pipefail
[ -x .tools/buf/node_modules/.bin/buf ] ||
    npm install --silent --no-audit --no-fund --prefix .tools/buf @bufbuild/buf@1
