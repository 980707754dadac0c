#!/usr/bin/env bash
# Installs the project and its tools into .venv, at the tested versions, unless that is up to date.
# PYTHON names the interpreter to use; the default is Python 3.12, or else 3.11.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

stamp=$(cat pyproject.toml setup.py constraints.txt graphormer/data/*.pyx | cksum)
if [[ -f .venv/installed && $(<.venv/installed) == "$stamp" ]] &&
  compgen -G 'graphormer/data/*.so' >/dev/null; then
  exit
fi

find_python() {
  local version candidate pyenv=${PYENV_ROOT:-$HOME/.pyenv}
  for version in 3.12 3.11; do
    for candidate in "python$version" "$pyenv/versions/$version".*/bin/python; do
      "$candidate" -c '' 2>/dev/null && echo "$candidate" && return
    done
  done
  echo "error: Graphormer needs Python 3.12 or 3.11. Install one, or set PYTHON." >&2
  return 1
}

if [[ ! -x .venv/bin/pip ]]; then
  python=${PYTHON:-$(find_python)}
  "$python" -m venv .venv
fi

# torch 2.11 is built with CUDA 13, which has dropped the V100. torch 2.10 still runs on one.
torch=2.11.0
if [[ $(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null) == *7.0* ]]; then
  torch=2.10.0
fi

echo "Installing into .venv. The first time, this downloads about 3 GB." >&2
.venv/bin/pip install --quiet --constraint constraints.txt "torch==$torch" --editable '.[dev]' >&2
echo "$stamp" >.venv/installed
