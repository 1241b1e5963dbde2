cmake_minimum_required(VERSION 3.22)

file(STRINGS include/parka.h version_line REGEX "^#define PARKA_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(parka VERSION ${version} DESCRIPTION "A native Apache Hudi engine" LANGUAGES C)

option(PARKA_TESTS "Build the C tests" OFF)
option(PARKA_PYTHON "Build the Python package, staged in python/ of the build tree" OFF)
option(PARKA_WERROR "Treat warnings as errors" OFF)
option(PARKA_ASSERTS "Keep assertions in an optimized build" OFF)
set(PARKA_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla)
if(PARKA_WERROR)
  add_compile_options(-Werror)
endif()
if(PARKA_ASSERTS OR PARKA_SANITIZE)
  # This comes after the build type's -DNDEBUG on the command line, so it wins.
  add_compile_options(-UNDEBUG)
endif()
if(PARKA_SANITIZE)
  add_compile_options(-fsanitize=${PARKA_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # Instrumented code makes GCC guess wrongly here. The release build keeps the warning.
  add_compile_options($<$<C_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  # Clang also counts NULL + 0, the end of an empty array, as an overflow. GCC keeps the check.
  add_compile_options($<$<C_COMPILER_ID:Clang>:-fno-sanitize=pointer-overflow>)
  add_link_options(-fsanitize=${PARKA_SANITIZE})
endif()

include(cmake/Dependencies.cmake)

file(GLOB_RECURSE PARKA_SOURCES CONFIGURE_DEPENDS src/*.c)
file(GLOB_RECURSE PARKA_AVX2_SOURCES CONFIGURE_DEPENDS src/*_avx2.c)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(${PARKA_AVX2_SOURCES} PROPERTIES COMPILE_OPTIONS "-mavx2;-mbmi;-mbmi2;-mpopcnt")
else()
  list(FILTER PARKA_SOURCES EXCLUDE REGEX "_avx2\\.c$")
endif()

add_library(parka_static STATIC ${PARKA_SOURCES})
target_include_directories(parka_static PUBLIC include PRIVATE src)
target_link_libraries(parka_static PUBLIC PkgConfig::DEPS Threads::Threads m)

file(GLOB CLI_SOURCES CONFIGURE_DEPENDS cli/*.c)
add_executable(parka_cli ${CLI_SOURCES})
target_include_directories(parka_cli PRIVATE src) # For util/message/nearest.h alone.
target_link_libraries(parka_cli PRIVATE parka_static)
set_target_properties(parka_cli PROPERTIES OUTPUT_NAME parka)

include(cmake/Completion.cmake)
# A wheel holds the library inside its module and its command, so it needs no shared one.
if(SKBUILD)
  install(TARGETS parka_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install_completion(${SKBUILD_DATA_DIR}/share)
else()
  include(cmake/SharedLibrary.cmake)
  install(TARGETS parka_cli)
  install_completion(${CMAKE_INSTALL_DATADIR})
endif()

if(PARKA_PYTHON)
  include(cmake/Python.cmake)
endif()

if(PARKA_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
  add_executable(example_upsert examples/upsert.c)
  target_link_libraries(example_upsert PRIVATE parka)
endif()
