# shellcheck shell=bash
# Cross-builds for arm64, and tests that under qemu-user. Debian's packages for it are unpacked in
# the cache and not installed, so the system's packages and its binfmt settings stay as they are.

sysroot=${cache:?}/arm64
cross_tools=(gcc-aarch64-linux-gnu g++-aarch64-linux-gnu qemu-user)
cross_libraries=(libc6-dev libstdc++6 libuv1-dev libmsgpack-dev libjson-c-dev libzstd-dev
    libxxhash-dev libdlpack-dev libssl-dev check)

need_sysroot() {
    local wanted="${cross_tools[*]} ${cross_libraries[*]}"
    [[ -f $sysroot/unpacked && $(<"$sysroot/unpacked") == "$wanted" ]] && return
    say "Unpacking with apt, in $sysroot: $wanted"
    rm -rf "$sysroot"
    unpack_packages "$sysroot" arm64 /dev/null install "${cross_libraries[@]}"
    # The compiler looks for its parts beside itself, so any that are installed do not count.
    awk -v RS= -v ORS='\n\n' '$2 !~ /aarch64|arm64|qemu/' /var/lib/dpkg/status >"$sysroot/status"
    unpack_packages "$sysroot" "$(dpkg --print-architecture)" "$sysroot/status" \
        install "${cross_tools[@]}"
    # An absolute link would lead to the system's own file.
    find "$sysroot" -lname '/*' -printf "$sysroot%l\0%p\0" | xargs -0 -r -n 2 ln -sfnr
    echo "$wanted" >"$sysroot/unpacked"
}

run_arm64() {
    [[ $(uname -m) != aarch64 ]] || fail "this machine is arm64, so ./run test is all that it needs"
    need_build_tools
    need_packages systemd iproute2 libnats-dev
    need_python_packages test
    need_sysroot
    # For the compiler and the emulator.
    LD_LIBRARY_PATH=$sysroot/usr/lib/$(gcc -print-multiarch)
    export LD_LIBRARY_PATH
    build arm64 tensord-daemon tensorctl unit_tests core_library
    say "Testing under qemu-user"
    CK_TIMEOUT_MULTIPLIER=10 unit_tests arm64
    sed -n '/^SKIPPED /p' build/arm64/Testing/Temporary/LastTest.log | uniq
    system_tests arm64 -m 'not heavy' tests/daemon

    build release tensord-daemon tensorctl tensord-bridge large_pages
    say "Testing this machine's build with pages that seem to be 64 KiB"
    LD_PRELOAD=$PWD/build/release/bin/large_pages.so system_tests release -m 'not heavy' tests/daemon
    say "All passed"
}
