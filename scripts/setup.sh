# shellcheck shell=bash
# Installs what a command needs, if it is missing, and says so.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/tensord
venv=$cache/venv

say() {
    printf '\n== %s\n' "$*"
}

fail() {
    printf 'run: %s\n' "$*" >&2
    exit 1
}

need_packages() {
    local missing=() sudo=() package
    command -v dpkg-query >/dev/null || fail "this needs Debian or Ubuntu; see docs/install.md"
    for package in "$@"; do
        dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || fail "ask an administrator for: apt-get install ${missing[*]}"
        sudo=(sudo)
    fi
    say "Installing with apt: ${missing[*]}"
    "${sudo[@]}" apt-get update -qq
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# unpack_packages FOLDER ARCHITECTURE STATUS VERB PACKAGE...: installs nothing, and keeps its own apt
# lists, so it needs no root. The VERB `download` gets only those packages, and `install` also all
# that they need and that dpkg's STATUS file does not list.
unpack_packages() {
    local state=$1/apt package
    local apt=(apt-get -qq -o "APT::Architecture=$2" -o "APT::Architectures=$2"
        -o "Dir::State::status=$3" -o "Dir::State=$state" -o "Dir::Cache=$state"
        -o Debug::NoLocking=true -o "APT::Sandbox::User=$(id -un)"
        -o APT::Get::Download-Only=true -o APT::Install-Recommends=false)
    mkdir -p "$state"/{lists,archives}/partial
    "${apt[@]}" update
    (cd "$state/archives" && "${apt[@]}" "${@:4}")
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$1"
    done
    rm -r "$state"
}

# The environment keeps a copy of each list that it has installed, so a changed list is noticed.
need_python_packages() {
    local list=scripts/requirements/$1.txt installed=$venv/installed-$1.txt
    if [[ ! -x $venv/bin/pip ]]; then
        python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
            fail "this needs Python 3.11 or later as python3, and found $(python3 --version)"
        say "Making a Python environment in $venv"
        python3 -m venv --clear "$venv"
    fi
    if ! cmp -s "$list" "$installed"; then
        say "Installing with pip: $(grep -v '^#' "$list" | xargs)"
        "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$list"
        cp "$list" "$installed"
    fi
    PATH=$venv/bin:$PATH
}

need_build_tools() {
    need_packages gcc g++ cmake ninja-build pkg-config ccache python3-dev python3-venv \
        libuv1-dev libmsgpack-dev libjson-c-dev libzstd-dev libxxhash-dev libdlpack-dev \
        libssl-dev openssl check libhiredis-dev
    need_python_packages base
}

need_test_tools() {
    need_build_tools
    # Each version of the C linters has its own opinions, so every system gets the same one.
    need_packages git clang libclang-rt-dev clang-format-19 clang-tidy-19 shellcheck systemd \
        libnats-dev nats-server iproute2 zsh mandoc
    command -v npm >/dev/null || need_packages nodejs npm
    need_python_packages test
    if ! cmp -s package-lock.json node_modules/installed-lock.json; then
        say "Installing with npm: the dashboard's linters"
        npm ci --silent --no-audit --no-fund
        cp package-lock.json node_modules/installed-lock.json
    fi
}

need_heavy_tools() {
    need_packages make file dpkg-dev
    command -v chromium >/dev/null || need_packages chromium
    command -v firefox-esr >/dev/null || need_packages firefox-esr
    command -v go >/dev/null || need_packages golang-go ca-certificates
    need_prometheus
    need_python_packages heavy
}

# Only unpacked, since installing it would start a service that listens on every address.
need_prometheus() {
    PATH=$PATH:$cache/prometheus/usr/bin
    command -v prometheus >/dev/null && return
    say "Unpacking with apt, in $cache/prometheus: prometheus"
    rm -rf "$cache/prometheus"
    unpack_packages "$cache/prometheus" "$(dpkg --print-architecture)" /var/lib/dpkg/status \
        download prometheus
}

# The environment has NumPy 2, so the other major version gets a directory of its own.
need_numpy_1() {
    [[ -d $cache/numpy-1/numpy ]] && return
    say "Installing with pip, in $cache/numpy-1: NumPy 1.26, and what goes with it"
    pip install --quiet --disable-pip-version-check --no-warn-conflicts --only-binary :all: \
        --target "$cache/numpy-1" 'numpy==1.26.*' 'pandas<2.3' 'ml_dtypes<0.6'
}

need_valkey() {
    PATH=$PATH:$cache/valkey/bin
    command -v valkey-server >/dev/null && return
    command -v micromamba >/dev/null ||
        fail "the benchmarks need valkey-server on PATH, or micromamba to install it"
    say "Installing with micromamba, in $cache/valkey: valkey-server"
    micromamba create --quiet --yes --prefix "$cache/valkey" --channel conda-forge valkey-server
}
