# Sourced by the scripts beside it. It moves to the package's root and puts .library, where the
# package and anything taken from CRAN are installed, on R's search path.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
library=$PWD/.library
mkdir -p "$library"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN 2>/dev/null || echo 2)
export R_LIBS=$library${R_LIBS:+:$R_LIBS} MAKEFLAGS=${MAKEFLAGS:--j$cores}
# The test files that have CI's steps "calibration" and "sanitizers", and no place in tools/test.
sweeps='calibration|faults'

has() { command -v "$1" >/dev/null 2>&1; }

can_use_apt() { has apt-get && has dpkg-query && { [ "$(id -u)" = 0 ] || has sudo; }; }

apt_get() {
  local prefix=()
  [ "$(id -u)" = 0 ] || prefix=(sudo)
  "${prefix[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

# install_debian PACKAGE...: installs those that are missing and that the distribution offers.
# A failure is not fatal here: the step that needs the package will say so.
install_debian() {
  local package missing=() offered
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
      missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  if [ -z "${apt_updated:-}" ]; then
    apt_get update || echo "The package lists could not be updated." >&2
    apt_updated=yes
  fi
  read -ra offered <<<"$(LC_ALL=C apt-cache policy "${missing[@]}" |
    awk -F: '/^[^ ]/ { name = $1 } /Candidate: [0-9]/ { printf "%s ", name }')"
  [ ${#offered[@]} -gt 0 ] || return 0
  echo "Installing ${offered[*]}"
  apt_get install -y --no-install-recommends "${offered[@]}" >/dev/null ||
    echo "These could not be installed: ${offered[*]}" >&2
}

# set_up PURPOSE [DEBIAN_PACKAGE...]: installs what "demo", "test", "lint" or "ci" needs.
set_up() {
  local purpose=$1
  shift
  if can_use_apt; then
    has Rscript || install_debian r-base-dev
    install_debian build-essential gfortran libblas-dev liblapack-dev libopenblas0 \
      ca-certificates ocl-icd-libopencl1 pocl-opencl-icd "$@"
    # shellcheck disable=SC2046
    install_debian $(Rscript tools/dependencies.R debian "$purpose")
  else
    echo "Only R packages are installed here. You also need R 4.2 or later, a C compiler, make"
    echo "and, for a GPU, its vendor's OpenCL driver.${*:+ These Debian packages are used too: $*.}"
    has Rscript || { echo "R was not found: get it from https://www.r-project.org." >&2; exit 1; }
  fi
  Rscript tools/dependencies.R install "$purpose"
}

# conda_environment NAME PACKAGE...: prints the prefix of an environment of conda-forge's packages.
# It is kept in the user's cache, and made again when its list of packages changes.
conda_environment() {
  local folder=${CLBAYES_ENVIRONMENTS:-${XDG_CACHE_HOME:-$HOME/.cache}/clbayes-environments}
  local name=$1 prefix=$folder/$1
  shift
  mkdir -p "$folder" || return
  (
    flock 9
    [ "$(cat "$prefix/wanted-packages" 2>/dev/null)" != "$*" ] || exit 0
    has micromamba || {
      echo "micromamba was not found. Put it on the PATH: it installs conda-forge's $*."
      exit 1
    }
    echo "Installing the environment $name"
    rm -rf "$prefix"
    micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$@" &&
      echo "$*" >"$prefix/wanted-packages"
  ) 9>"$prefix.lock" >&2 || return
  echo "$prefix"
}

# copy_package FOLDER: builds happen in a copy, so that no stale object file is used or left.
copy_package() {
  mkdir -p "$1"
  cp -R DESCRIPTION LICENSE NAMESPACE R cleanup configure inst man src "$1"
  (cd "$1" && ./cleanup && rm -f src/*.so)
}

# install_copy FOLDER LIBRARY [OPTION...]
install_copy() {
  echo "Building clbayes"
  mkdir -p "$2"
  R CMD INSTALL "${@:3}" -l "$2" "$1" >"$1.log" 2>&1 || { cat "$1.log" >&2; return 1; }
}

install_package() {
  copy_package "$scratch/clbayes"
  install_copy "$scratch/clbayes" "$library"
}
