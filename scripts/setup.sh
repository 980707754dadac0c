#!/usr/bin/env bash
# Installs the project and its tools into .venv, at the tested versions, unless that is up to date.
# PYTHON names the interpreter to use; the default is Python 3.12, or else 3.11.
set -euo pipefail
cd -P "$(dirname "${BASH_SOURCE[0]}")/.."

stamp=$(cat pyproject.toml setup.py constraints.txt graphormer/*/*.pyx csrc/cpu/* | cksum)
if [[ -f .venv/installed && $(<.venv/installed) == "$stamp" ]] &&
  compgen -G 'graphormer/ops/*.so' >/dev/null; then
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

# torch 2.11 is built with CUDA 13, which needs driver 580 and has dropped the V100.
packages=(torch==2.11.0 --editable '.[dev,cuda]')
cuda12=$(nvidia-smi --query-gpu=compute_cap,driver_version --format=csv,noheader 2>/dev/null |
  awk -F, '$1 + 0 > 0 && ($1 + 0 < 7.5 || $2 + 0 < 580)' || true)
[[ -z $cuda12 ]] || packages=(torch==2.10.0 --editable '.[dev]')

echo "Installing into .venv. The first time, this downloads about 3 GB." >&2
.venv/bin/pip install --quiet --constraint constraints.txt "${packages[@]}" >&2

# pip has no nvcc for CUDA 12. If the system has none either, conda-forge's will do.
if [[ -n $cuda12 ]] && ! .venv/bin/python -c \
  'from graphormer.ops.build import find_toolkit; find_toolkit()' 2>/dev/null; then
  conda=$(command -v micromamba mamba conda | head -n 1 || true)
  "${conda:-false}" create --yes --quiet --prefix "$PWD/.venv/cuda" --override-channels \
    --channel conda-forge cuda-nvcc=12.9 >&2 ||
    echo "warning: the attention kernel needs a CUDA 12 toolkit; see docs/install.md" >&2
fi
echo "$stamp" >.venv/installed
