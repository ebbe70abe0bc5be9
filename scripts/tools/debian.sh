#!/usr/bin/env bash
# Programs from Debian. Only root installs them; anyone else is told what is missing.
set -euo pipefail
missing=()
for package in chromium espeak-ng postgresql prometheus; do
    dpkg -s "$package" >/dev/null 2>&1 || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0
if [ "$(id -u)" != 0 ] || ! command -v apt-get >/dev/null; then
    echo "Some tests need these on PATH, and skip without them: ${missing[*]}" >&2
    exit 0
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
