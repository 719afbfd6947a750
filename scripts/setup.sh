# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and builds.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1

BUILD_PACKAGES=(g++ cmake ninja-build pkg-config libaravis-dev libboost-dev libclfft-dev libcli11-dev libeigen3-dev
  libfmt-dev libhdf5-dev libhwy-dev libjs-dygraphs libkissfft-dev libmuparser-dev libpng-dev libpugixml-dev libtiff-dev
  libtomlplusplus-dev libturbojpeg0-dev libusb-1.0-0-dev nlohmann-json3-dev ocl-icd-opencl-dev
  opencl-clhpp-headers zlib1g-dev)
TEST_PACKAGES=(chromium curl iproute2 libgmock-dev libgtest-dev libtiff-tools oclgrind pocl-opencl-icd python3 time)
SANITIZER_PACKAGES=(clang-19 libclang-rt-19-dev llvm-19)
LINT_PACKAGES=(git clang-format-19 clang-tidy-22)
NEON_PACKAGES=(g++-aarch64-linux-gnu qemu-user)
PYTHON_TOOLS=(ruff==0.17.8 mypy==2.5.0 'dask[distributed]' h5py numpy playwright pytest tifffile)
PRESET=${BEADLOOP_PRESET:-release}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_packages() {
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "installing ${missing[*]}" >&2
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Makes a Python environment of this name under build/, with these packages, and prints its bin folder.
python_with() {
  local folder=$PWD/build/venv-$1
  shift
  install_packages python3-venv
  [[ -x $folder/bin/pip ]] || python3 -m venv "$folder"
  "$folder/bin/pip" install -q --no-compile --disable-pip-version-check "$@" >&2
  echo "$folder/bin"
}

build_program() {
  install_packages "${BUILD_PACKAGES[@]}"
  [[ -f build/build.ninja ]] || cmake --preset release -DBEADLOOP_TESTS=OFF >&2
  cmake --build build --target beadloop >&2
}

build_everything() {
  install_packages "${BUILD_PACKAGES[@]}" "${TEST_PACKAGES[@]}"
  python_with tools "${PYTHON_TOOLS[@]}" >/dev/null
  cmake --preset "$PRESET" -DBEADLOOP_TESTS=ON
  cmake --build --preset "$PRESET"
}
