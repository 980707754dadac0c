#!/usr/bin/env bash
# Installs the project and runs its tests.
# usage: scripts/test.sh [pytest arguments]
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
cd "$root"
scripts/setup.sh
pytest "$@"
