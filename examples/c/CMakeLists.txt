cmake_minimum_required(VERSION 3.21)
project(ferrule_example C)

add_subdirectory(../.. ferrule)

foreach(example linear stored_layer)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE ferrule::ferrule)
endforeach()
