# shellcheck shell=bash
# Tests, linters, fuzzers and coverage.

# The suites that drive C code with no Python extension in between.
native_suites=(tests/daemon tests/durability tests/clients/c tests/clients/cpp tests/clients/cli)
threaded_suites=(tests/daemon/test_{requests,waits,mapped,large_writes,rounds,errands}.py tests/clients/c
    tests/durability/test_{state,threads}.py)

sources() {
    git ls-files --cached --others --exclude-standard -- "$@"
}

unit_tests() {
    ctest --test-dir "build/$1" --parallel "$(nproc)" --output-on-failure --no-tests=error "${@:2}" |
        grep -v -e ' Passed ' -e '^ *Start '
}

# Tests spend half of their time waiting, so each core takes two.
system_tests() {
    in_build "$1" pytest --quiet --numprocesses "$((2 * $(nproc)))" --maxprocesses 4 \
        --dist worksteal "${@:2}"
}

# start_tidy STEPS: clang-tidy takes minutes, so it runs beside the tests, in the time that they
# leave idle. Most of that goes to its analyzer, which takes at most STEPS in each function.
start_tidy() {
    sources '*.c' '*.cpp' ':!tests/packaging' |
        nice -n 19 xargs -P "$(nproc)" -n 1 clang-tidy-19 --quiet -p build/release \
            --extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes="$1"} >build/tidy.log 2>&1 &
    tidy_pid=$!
    trap 'kill "$tidy_pid"' EXIT
}

finish_tidy() {
    local status=0
    wait "$tidy_pid" || status=$?
    trap - EXIT
    sed '/warnings\? generated\.$/d' build/tidy.log
    return "$status"
}

lint() {
    say "Linting"
    sources '*.c' '*.h' '*.cpp' '*.hpp' | xargs clang-format-19 --dry-run --Werror
    ruff check --quiet .
    ruff format --quiet --check .
    mypy --no-error-summary
    sources run .ci/run '*.sh' completion/bash cmake/deb | xargs shellcheck --external-sources
    npm run --silent lint
    finish_tidy
}

run_lint() {
    need_test_tools
    configure release
    start_tidy 75000
    lint
}

test_further() {
    say "Testing the Python extension under ASan and UBSan"
    # Python itself has no sanitizer, so the runtime is loaded first. It keeps memory until exit.
    LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)" \
    ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc \
        system_tests asan -m 'not heavy' tests/clients/python

    if python -c 'import sys; sys.exit(sys.version_info >= (3, 13))'; then # NumPy 1 ends at 3.12
        need_numpy_1
        say "Testing with NumPy 1"
        PYTHONPATH=${cache:?}/numpy-1 system_tests release -m 'not heavy' tests/clients/python
    fi

    build tsan tensord-daemon tensorctl {clients/examples,tests/clients/c,tests/durability}/all
    say "Testing the threaded parts under TSan"
    system_tests tsan -m 'not heavy' "${threaded_suites[@]}"
}

run_test() {
    local selection=(-m 'not heavy')
    case ${1:-} in
    --all) selection=() ;;
    '') ;;
    *) fail "test takes only --all, got $1" ;;
    esac
    need_test_tools
    configure release
    start_tidy 10000
    ((${#selection[@]})) || need_heavy_tools

    build release
    build_releases
    say "Testing"
    unit_tests release
    system_tests release "${selection[@]}"

    build asan
    say "Testing under ASan and UBSan"
    unit_tests asan
    system_tests asan -m 'not heavy' "${native_suites[@]}"

    ((${#selection[@]})) || test_further
    run_fuzzers
    lint
    say "All passed"
}

run_fuzzers() {
    build fuzz fuzzers
    say "Fuzzing"
    in_build fuzz python tests/fuzz/drive.py "$@"
}

run_fuzz() {
    need_test_tools
    run_fuzzers --seconds "${1:-600}"
}

run_coverage() {
    need_test_tools
    need_packages gcovr
    build coverage
    find build/coverage -name '*.gcda' -delete
    unit_tests coverage
    system_tests coverage -m 'not heavy and not unsanitized'
    mkdir -p build/coverage/report
    gcovr --exclude tests/ --exclude clients/examples/ --print-summary \
        --html-details build/coverage/report/index.html build/coverage
    say "The report is build/coverage/report/index.html"
}
