add_library(ferrule_checks STATIC EXCLUDE_FROM_ALL check/arrays.c check/histograms.c check/layers.c
                                                   check/operations.c check/trial.c)
target_link_libraries(ferrule_checks PUBLIC ferrule_static m)

if(TARGET Jansson::Jansson)
  add_executable(ferrule_cli devices.c inspect.c main.c summary.c terminal.c check/run.c)
  target_link_libraries(ferrule_cli PRIVATE ferrule_checks Jansson::Jansson)
else()
  add_executable(ferrule_cli absent.c)
endif()
set_target_properties(ferrule_cli PROPERTIES OUTPUT_NAME ferrule)
