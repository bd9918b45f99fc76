#!/usr/bin/env bash
# Builds the R package and checks it as CRAN would, offline. An error or a warning fails it.
set -euo pipefail
root="$(cd "$(dirname "$0")/.." && pwd)"
work="$(mktemp -d)"
trap 'rm -rf "$work"' EXIT
cd "$work"

export RETICULATE_PYTHON="${RETICULATE_PYTHON:-$(command -v python)}"
export NOT_CRAN=true
export _R_CHECK_CRAN_INCOMING_REMOTE_=false _R_CHECK_SYSTEM_CLOCK_=false
# The check reads the repositories' indexes even so. An empty one on disk keeps it off the network.
mkdir -p repository/src/contrib
touch repository/src/contrib/PACKAGES
echo "options(repos = c(CRAN = 'file://$work/repository'))" > profile.R
export R_PROFILE_USER="$work/profile.R"

R CMD build "$root/r-package"
R CMD check --as-cran --no-manual pybridge_*.tar.gz || failed=1
if [ -n "${failed:-}" ] || grep -qE '^Status:.*(ERROR|WARNING)' pybridge.Rcheck/00check.log; then
  tail -n 60 pybridge.Rcheck/tests/*.fail 2> /dev/null || true
  exit 1
fi
