# The Python package: one module on the stable ABI, which holds the whole library.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

file(GLOB MODULE_SOURCES CONFIGURE_DEPENDS python/native/*.c)
add_library(parka_python MODULE ${MODULE_SOURCES})
target_compile_definitions(parka_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(parka_python PRIVATE parka_static Python::Module)
target_link_options(parka_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(parka_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so)

if(SKBUILD)
  install(TARGETS parka_python DESTINATION parka)
  return()
endif()

# Links rather than copies, so that an edit to the Python source needs no build.
set(staged ${PROJECT_BINARY_DIR}/python/parka)
set_target_properties(parka_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${staged})
set(package ${PROJECT_SOURCE_DIR}/python/parka)
file(GLOB_RECURSE PACKAGE_FILES RELATIVE ${package} CONFIGURE_DEPENDS ${package}/*.py ${package}/*.pyi ${package}/py.typed)
foreach(name ${PACKAGE_FILES})
  get_filename_component(folder ${staged}/${name} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${package}/${name} ${staged}/${name} SYMBOLIC)
endforeach()

# As an installer would. Python passes over the bytecode of a file that was edited since.
list(FILTER PACKAGE_FILES INCLUDE REGEX "\\.py$")
list(TRANSFORM PACKAGE_FILES PREPEND ${package}/ OUTPUT_VARIABLE package_sources)
add_custom_command(
  OUTPUT ${PROJECT_BINARY_DIR}/bytecode.stamp
  COMMAND Python::Interpreter -m compileall -q ${PACKAGE_FILES}
  COMMAND ${CMAKE_COMMAND} -E touch ${PROJECT_BINARY_DIR}/bytecode.stamp
  DEPENDS ${package_sources}
  WORKING_DIRECTORY ${staged})
add_custom_target(parka_bytecode DEPENDS ${PROJECT_BINARY_DIR}/bytecode.stamp)
add_dependencies(parka_python parka_bytecode)
