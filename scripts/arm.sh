# shellcheck shell=bash
# Sourced after setup.sh by the scripts that cross-build for aarch64. Each function takes the folder to work in.

install_packages "${BUILD_PACKAGES[@]}" "${NEON_PACKAGES[@]}"

# The other arguments tell apt-get what to download. The packages are only unpacked, with lists of their own, so the
# system stays as it is.
unpack_for_arm() (
  folder=$1
  shift
  [[ ! -d $folder/sysroot ]] || return 0
  mkdir -p "$folder"/{lists,archives}/partial
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::Lists=$folder/lists"
    -o Dir::State::status=/dev/null -o "Dir::Cache=$folder" -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)
  "${apt[@]}" update
  cd "$folder/archives" || return
  "${apt[@]}" "$@"
  for package in *.deb; do dpkg-deb -x "$package" ../unpacked; done
  # A link that starts at the root would lead to this host's own file.
  find ../unpacked -lname '/*' -printf '%l %p\n' | while read -r target link; do
    ln -sfn "$folder/sysroot$target" "$link"
  done
  mv ../unpacked ../sysroot
)

# Prints the words that run a program that was built there, one on each line. "-cpu max" would offer SVE, which the
# kernels do not use.
emulator() {
  local system=/usr/aarch64-linux-gnu
  # With the loader of one build of glibc and the library of another, the first new thread hangs.
  [[ ! -e $1/sysroot/lib/ld-linux-aarch64.so.1 ]] || system=$1/sysroot
  printf '%s\n' qemu-aarch64 -cpu cortex-a76 -L "$system" -E "LD_LIBRARY_PATH=$1/sysroot/usr/lib/aarch64-linux-gnu"
}

# The other arguments go to CMake.
configure_for_arm() {
  local folder=$1 sysroot=$1/sysroot
  shift
  PKG_CONFIG_LIBDIR=$sysroot/usr/lib/aarch64-linux-gnu/pkgconfig:$sysroot/usr/share/pkgconfig \
    PKG_CONFIG_SYSROOT_DIR=$sysroot cmake -B "$folder/build" -G Ninja -DCMAKE_SYSTEM_NAME=Linux \
    -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_CXX_FLAGS_RELEASE='-O1 -DNDEBUG' \
    -DCMAKE_CROSSCOMPILING_EMULATOR="$(emulator "$folder" | paste -sd ';')" \
    -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=16 -DCMAKE_PREFIX_PATH="$sysroot/usr" "$@"
}

# Runs a program that was built there.
emulate() {
  local words
  mapfile -t words < <(emulator "$1")
  "${words[@]}" "$1/build/bin/$2" "${@:3}"
}

# The other arguments go to ctest.
test_on_arm() {
  ctest --test-dir "$1/build" --parallel "$(nproc)" --output-on-failure --no-tests=error "${@:2}"
}
