# Sourced by ./dev. Builds the targets of tests/fuzz with libFuzzer, and runs them. See docs/internals/development.md.

need_libfuzzer() {
    have clang || install_packages clang
    clang -fsanitize=fuzzer,address -x c -o /dev/null - <<<'int LLVMFuzzerTestOneInput(void) { return 0; }' 2>/dev/null ||
        install_packages "libclang-rt-$(clang -dumpversion | cut -d. -f1)-dev|clang"
    have llvm-symbolizer || install_packages llvm
}

# Takes a target, its folder and the seconds to run.
fuzz_target() {
    local target=$1 folder=$2 seconds=$3
    mkdir -p "$folder/corpus"
    PARKA_FUZZ_TARGET=$target PARKA_FUZZ_SEEDS=$folder/corpus UBSAN_OPTIONS=print_stacktrace=1 \
        ASAN_OPTIONS=quarantine_size_mb=16:malloc_context_size=4:allocator_release_to_os_interval_ms=-1 \
        "${fuzzer:?}" "$folder/corpus" -max_total_time="$seconds" -max_len=49152 -timeout=30 -rss_limit_mb=3072 \
        -malloc_limit_mb=1024 -entropic_scale_per_exec_time=1 -artifact_prefix="$folder/" -print_final_stats=1 \
        >"$folder/log" 2>&1
}

dev_fuzz() {
    local seconds=300 status=0 fuzzer=build/fuzz/tests/c/fuzz/fuzzer target folder targets
    if [[ ${1:-} =~ ^[1-9][0-9]*$ ]]; then seconds=$1 && shift; fi
    need_build_tools
    need_libfuzzer
    say "Building in build/fuzz"
    cmake -B build/fuzz -G Ninja -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug -DPARKA_TESTS=ON \
        -DCMAKE_C_FLAGS_DEBUG="-gline-tables-only -O1" -DPARKA_SANITIZE=address,undefined,fuzzer-no-link >/dev/null
    cmake --build build/fuzz --target fuzzer
    if (($#)); then targets=("$@"); else mapfile -t targets < <($fuzzer); fi
    for target in "${targets[@]}"; do
        folder=build/fuzz/runs/$target
        if fuzz_target "$target" "$folder" "$seconds"; then
            say "$target: $(grep '^Done' "$folder/log")"
        else
            tail -n 60 "$folder/log" >&2
            say "$target failed. Once that is fixed, keep the input in tests/fuzz/kept/$target."
            status=1
        fi
    done
    return $status
}
