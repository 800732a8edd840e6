# A plug-in needs only the installed header, and links nothing of Ferrule's.
cmake_minimum_required(VERSION 3.21)
project(toy C)

find_path(FERRULE_INCLUDE ferrule/plugin.h REQUIRED)
add_library(toy MODULE toy.c)
target_include_directories(toy PRIVATE ${FERRULE_INCLUDE})
set_target_properties(toy PROPERTIES PREFIX "" C_VISIBILITY_PRESET hidden)
