"""The environment in which instrumented programs run."""

from stage_runner.toolchain.llvm import find_llvm


def sanitizer_environment(*, leaks: bool, symbolize: bool = True, **asan_options: str | int) -> dict[str, str]:
    """Variables to add to a process's own. Pass `leaks=False` where the build's runtime facts say they cannot work."""
    symbolizer = str(find_llvm().tool("llvm-symbolizer"))
    options: dict[str, str | int] = {
        "detect_leaks": int(leaks),
        "symbolize": int(symbolize),
        # A library must cope with a refused allocation; libFuzzer has its own limit for those that succeed.
        "allocator_may_return_null": 1,
        "detect_odr_violation": 0,
        "handle_abort": 1,
        "handle_sigill": 1,
        **asan_options,
    }
    return {
        "ASAN_OPTIONS": ":".join(f"{name}={value}" for name, value in options.items()),
        "UBSAN_OPTIONS": f"print_stacktrace=1:report_error_type=1:symbolize={int(symbolize)}",
        "LSAN_OPTIONS": "",
        "ASAN_SYMBOLIZER_PATH": symbolizer,
        "DEBUGINFOD_URLS": "",  # or the symbolizer asks a server about every system library
    }
