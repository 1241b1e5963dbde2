file(GLOB_RECURSE FUZZ_SOURCES CONFIGURE_DEPENDS *.c)
list(FILTER FUZZ_SOURCES EXCLUDE REGEX "/test_[^/]*\\.c$")

add_library(fuzz_targets STATIC ${FUZZ_SOURCES})
target_include_directories(fuzz_targets PUBLIC .)
target_link_libraries(fuzz_targets PUBLIC test_helpers)
# The targets of S3 and of catalogs play the server, so that no socket is opened.
target_link_options(fuzz_targets INTERFACE
  LINKER:--wrap=http_send,--wrap=tcp_connect,--wrap=tcp_send,--wrap=tcp_receive)

add_executable(test_fuzz test_fuzz.c)
target_link_libraries(test_fuzz PRIVATE fuzz_targets)
add_test(NAME test_fuzz COMMAND test_fuzz)

# tools/fuzz.sh builds this one, with Clang.
if(PARKA_SANITIZE MATCHES "fuzzer-no-link")
  # Only the library's branches guide it, and tracing the checks too would be slow.
  target_compile_options(fuzz_targets PRIVATE -fno-sanitize=fuzzer-no-link)
  target_compile_options(test_helpers PRIVATE -fno-sanitize=fuzzer-no-link)
  add_executable(fuzzer libfuzzer.c)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
