# shellcheck shell=bash
# Sourced by the other scripts: installs what is missing, and builds.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1
source scripts/backports.sh

BUILD_PACKAGES=(g++ cmake ninja-build pkg-config libaravis-dev libavformat-dev libboost-dev libclfft-dev
  libcli11-dev libeigen3-dev libfmt-dev libhdf5-dev libhwy-dev libjs-dygraphs libkissfft-dev libmuparser-dev
  libpng-dev libpugixml-dev libtiff-dev libtomlplusplus-dev libturbojpeg0-dev libusb-1.0-0-dev nlohmann-json3-dev
  ocl-icd-opencl-dev opencl-clhpp-headers zlib1g-dev)
TEST_PACKAGES=(curl default-jre-headless ffmpeg git iproute2 libgmock-dev libgtest-dev libtiff-tools octave
  pocl-opencl-icd pybind11-dev python3 python3-dev time)
SANITIZER_PACKAGES=(clang-19 libclang-rt-19-dev llvm-19)
LINT_PACKAGES=(clang-format-19 clang-tidy-22)
NEON_PACKAGES=(g++-aarch64-linux-gnu qemu-user)
PYTHON_TOOLS=(ruff==0.17.8 mypy==2.5.0 allantools 'dask[distributed]' h5netcdf h5py ndstorage numba numpy
  pandas pipython playwright pytest tifffile tweezepy xarray zaber-motion)
MANUAL_TOOLS=(mkdocs==1.6.1 mkdocs-material==9.6.23 latex2mathml==3.78.1)
PRESET=${BEADLOOP_PRESET:-release}

if needs_backports; then
  mapfile -t BUILD_PACKAGES < <(printf '%s\n' "${BUILD_PACKAGES[@]}" "${BACKPORT_TOOLS[@]}" |
    grep -vxFf <(printf '%s\n' "${BACKPORTED_PACKAGES[@]}"))
fi
# Ubuntu's Chromium is a snap, which cannot be driven from outside its sandbox.
grep -q ^UBUNTU_CODENAME= /etc/os-release || TEST_PACKAGES+=(chromium)
# Debian 13 has no Oclgrind, and its tests are then left out.
grep -qx VERSION_CODENAME=trixie /etc/os-release || TEST_PACKAGES+=(oclgrind)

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

# A Jetson that was flashed without the SDK has the driver and NVIDIA's package lists, but no compiler.
install_cuda_on_a_jetson() {
  [[ -f /etc/nv_tegra_release && ! -x /usr/local/cuda/bin/nvcc ]] || return 0
  as_root apt-get update -qq >&2
  install_packages "$(apt-cache pkgnames cuda-toolkit- | grep -Ex 'cuda-toolkit-[0-9]+-[0-9]+' | sort -V | tail -n 1)"
}

install_build_needs() {
  install_packages "${BUILD_PACKAGES[@]}"
  if needs_backports; then build_backports >&2; fi
  install_cuda_on_a_jetson
  python_with manual "${MANUAL_TOOLS[@]}" >/dev/null || echo "warning: MkDocs could not be installed" >&2
}

# The compute capabilities of this host's NVIDIA GPUs, as CMake takes them, or nothing.
gpus_here() {
  PATH=${CUDA_PATH:-/usr/local/cuda}/bin:$PATH __nvcc_device_query 2>/dev/null |
    sed -nE '/^[0-9]+(,[0-9]+)*$/ { s/[0-9]+/&-real/g; s/,/;/g; p }' || true
}

# For this host's processor and GPU alone, unless the folder has been set up otherwise.
build_program() {
  install_build_needs
  if [[ ! -f build/build.ninja ]]; then
    local gpus cuda=-DBEADLOOP_CUDA=OFF
    gpus=$(gpus_here)
    [[ -z $gpus ]] || cuda=-DCMAKE_CUDA_ARCHITECTURES=$gpus
    cmake --preset quick "$cuda" >&2
  fi
  cmake --build build --target beadloop >&2
}

build_everything() {
  local gpus tools
  install_build_needs
  install_packages "${TEST_PACKAGES[@]}"
  tools=$(python_with tools "${PYTHON_TOOLS[@]}")
  if [[ ! -x /usr/bin/chromium ]]; then
    "$tools/playwright" install --with-deps --no-shell chromium ||
      echo "warning: Playwright could not get its Chromium, so the tests of the page will be skipped" >&2
  fi
  gpus=$(gpus_here)
  cmake --preset "$PRESET" -DBEADLOOP_TESTS=ON -DPython_EXECUTABLE="$tools/python" ${gpus:+"-DCMAKE_CUDA_ARCHITECTURES=$gpus"}
  cmake --build --preset "$PRESET"
}
