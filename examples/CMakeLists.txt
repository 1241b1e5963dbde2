# Builds the C example against an installed parka: cmake -S examples -B build/examples && cmake --build build/examples
cmake_minimum_required(VERSION 3.22)
project(parka_examples LANGUAGES C)

find_package(parka 0.1 REQUIRED)

add_executable(upsert upsert.c)
target_link_libraries(upsert PRIVATE parka::parka)
