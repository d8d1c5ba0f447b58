# shellcheck shell=bash
# Installing packages and building presets, for tools/quickstart, tests/run and .ci.

# What is fetched is kept outside the checkout.
CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/ullm
BUILD_PACKAGES=(cmake make libboost-dev libfmt-dev libprotozero-dev libxxhash-dev nlohmann-json3-dev)
# shellcheck disable=SC2034 # The scripts that source this file use them.
{
  TEST_PACKAGES=(curl g++ git googletest libarchive-tools lynx pkgconf python3-macholib
    python3-numpy python3-pyte python3-pytest unicode-data unzip xorriso zip)
  LINT_PACKAGES=(clang-14 clang-format-14 clang-tidy-14 git googletest groff-base shellcheck)
}

say() { printf '%s\n' "$*" >&2; }

die() {
  say "${0##*/}: $*"
  exit 1
}

cpu_count() { getconf _NPROCESSORS_ONLN 2>/dev/null || echo 1; }

has_command() { command -v "$1" >/dev/null; }

# Prints the Debian packages that build a preset and run its programs.
preset_packages() {
  case $1 in
    host | sanitize) echo "${BUILD_PACKAGES[@]}" g++ ;;
    ppc64 | macosx64) echo "${BUILD_PACKAGES[@]}" g++-powerpc64-linux-gnu qemu-user ;;
    ppc32 | macosx) echo "${BUILD_PACKAGES[@]}" g++-powerpc-linux-gnu qemu-user ;;
    ppc64le) echo "${BUILD_PACKAGES[@]}" g++-powerpc64le-linux-gnu qemu-user ;;
    *) return 1 ;;
  esac
}

is_installed() {
  # With several architectures enabled there is a line for each.
  dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

# Installs those of the given Debian packages that are missing. Other systems are told their names.
install_packages() {
  if ! has_command apt-get || ! has_command dpkg-query; then
    say "This system has no apt-get, so nothing is installed for you. You need its equivalents of:"
    say "  $*"
    return
  fi

  local package missing=()
  for package in $(printf '%s\n' "$@" | sort -u); do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
  if [[ $(id -u) != 0 ]]; then
    has_command sudo || die "there is no sudo here; as root, run: apt-get install ${missing[*]}"
    apt=(sudo "${apt[@]}")
  fi
  say "Installing ${missing[*]}"
  # One dead source fails the update, though the others may hold all that we need.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >&2 ||
    die "apt-get could not install ${missing[*]}; fix what it reports above and try again"
}

# configure_preset PRESET [CMAKE OPTIONS]. Ninja and ccache are used if they are there.
configure_preset() (
  has_command cmake || die "cmake was not found; install it and try again"
  # CMake reads these only for a new build folder, so an existing one keeps its choices.
  if has_command ninja; then export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}; fi
  if has_command ccache; then
    export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
  fi
  cmake --log-level=WARNING -DULLM_PRECOMPILE=ON --preset "$@" >/dev/null
)

# build_preset PRESET [BUILD OPTIONS]
build_preset() {
  # With these, ccache accepts precompiled headers, and gives a Mac OS X preset the objects that it
  # compiled for the Linux preset of the same width.
  CCACHE_BASEDIR=$PWD CCACHE_DEPEND=1 CCACHE_NOCOMPRESS=1 \
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime \
    cmake --build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(cpu_count)}" --preset "$@" >&2
}

# timed TITLE COMMAND...
timed() {
  local title=$1 start=$SECONDS
  shift
  say "== $title"
  "$@"
  local status=$?
  say "== $title took $((SECONDS - start)) s"
  return $status
}

# use_venv NAME REQUIREMENTS puts first on PATH a Python with those pinned packages.
use_venv() {
  local venv=$CACHE/venv-$1
  install_packages python3-venv
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$2"
  PATH=$venv/bin:$PATH
}
