# shellcheck shell=bash
# The kinds of build, each in a directory of its own under build/.

# Lets checkouts in different places share compiled objects.
export CCACHE_BASEDIR=$PWD CCACHE_NOHASHDIR=1

configure() {
    # A sanitizer needs only line numbers, which compile sooner than all of -g.
    local flags=(-DTENSORD_WERROR=ON -DTENSORD_PYTHON=OFF -DCMAKE_BUILD_TYPE=Debug
        -DCMAKE_{C,CXX}_FLAGS_DEBUG=-g1)
    case $1 in
    # A newer compiler's new warning must not stop someone who only wants to try it.
    release) flags=(-DTENSORD_WERROR="${CI:-OFF}") ;;
    asan) flags+=("-DTENSORD_SANITIZE=address,undefined" -DTENSORD_PYTHON=ON) ;;
    tsan) flags+=(-DTENSORD_SANITIZE=thread) ;;
    fuzz) flags+=(-DTENSORD_FUZZ=ON -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++) ;;
    arm64) flags+=(-DCMAKE_BUILD_TYPE=Release --toolchain cmake/Arm64.cmake
        -DCMAKE_SYSROOT="${sysroot:?}" --no-warn-unused-cli) ;;
    coverage) flags=(-DCMAKE_BUILD_TYPE=Debug "-DCMAKE_C_FLAGS=--coverage -fprofile-update=atomic"
        -DCMAKE_CXX_FLAGS=--coverage) ;;
    esac
    cmake -S . -B "build/$1" -G Ninja --log-level=WARNING -DTENSORD_TESTS=ON "${flags[@]}" \
        -DCMAKE_C_COMPILER_LAUNCHER=ccache -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
        -DPython_EXECUTABLE="$(command -v python)" >/dev/null
}

# build KIND [TARGET...]
build() {
    say "Building in build/$1"
    configure "$1"
    local quiet=()
    [[ -t 1 ]] || quiet=(--quiet)
    ninja -C "build/$1" "${quiet[@]}" "${@:2}"
}

# The tests would do it themselves, but in silence and against their time limit.
build_releases() {
    say "Building the releases in build/releases"
    (cd tests && python -m releases.history)
}

# in_build KIND COMMAND...: runs it with that build's programs and Python package.
in_build() {
    local directory=$PWD/build/$1
    TD_TEST_BUILD=$directory PATH=$directory/bin:$PATH \
        PYTHONPATH=$directory/python${PYTHONPATH:+:$PYTHONPATH} "${@:2}"
}
