pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
# parka has its own Snappy codec, and the tests judge it by the original.
pkg_check_modules(SNAPPY REQUIRED IMPORTED_TARGET snappy)

# Each test_*.c is one program. Every other source here is a helper that they share.
file(GLOB_RECURSE TEST_PROGRAMS CONFIGURE_DEPENDS test_*.c)
file(GLOB_RECURSE TEST_HELPERS CONFIGURE_DEPENDS *.c)
list(FILTER TEST_HELPERS EXCLUDE REGEX "/test_[^/]*\\.c$")

add_library(test_helpers STATIC ${TEST_HELPERS})
target_include_directories(test_helpers PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_helpers PUBLIC parka_static PkgConfig::CMOCKA PkgConfig::SNAPPY)

foreach(source ${TEST_PROGRAMS})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_helpers)
  add_test(NAME ${name} COMMAND ${name})
  # cmocka exits with 0 after a skip, which would hide it.
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "\\[ +SKIPPED +\\]")
endforeach()
# This one needs files from beside the repository.
set_tests_properties(test_hfile_hbase PROPERTIES SKIP_RETURN_CODE 77)

# The simulation proves that it notices a missing safeguard by taking one away, with no switch in the product.
target_link_options(test_simulation PRIVATE
  LINKER:--wrap=conflict_check_commits,--wrap=retention_unneeded,--wrap=view_date_archived_files
  LINKER:--wrap=view_replay_archive,--wrap=retention_needs_commit,--wrap=closing_files_write)
# This one counts the work that is done under the lock.
target_link_options(test_index_lock PRIVATE LINKER:--wrap=mdt_keys_sort,--wrap=hfile_write_row)

add_subdirectory(../fuzz fuzz)
