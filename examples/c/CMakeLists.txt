cmake_minimum_required(VERSION 3.21)
project(ferrule_example C)

add_subdirectory(../.. ferrule)

add_executable(linear linear.c)
target_link_libraries(linear PRIVATE ferrule::ferrule)
