# libparka.so, and what a C program needs to find it once it is installed.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(parka SHARED $<TARGET_OBJECTS:parka_static>)
target_include_directories(parka INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(parka PRIVATE PkgConfig::DEPS Threads::Threads m)
target_link_options(parka PRIVATE LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map)
# The interface only grows, so the name that programs link to never changes.
set_target_properties(parka PROPERTIES LINKER_LANGUAGE C VERSION ${PROJECT_VERSION} SOVERSION 0)

install(TARGETS parka EXPORT parka)
install(FILES include/parka.h TYPE INCLUDE)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/parka)
install(EXPORT parka NAMESPACE parka:: FILE parkaConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(parkaConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/parkaConfigVersion.cmake DESTINATION ${package_dir})

# Paths in the .pc file are relative to it, so that `cmake --install --prefix` works.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/parka.pc.in parka.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/parka.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
