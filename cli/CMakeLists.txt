add_library(ferrule_checks STATIC EXCLUDE_FROM_ALL check/arrays.c check/histograms.c check/layers.c
                                                   check/operations.c check/trial.c)
target_link_libraries(ferrule_checks PUBLIC ferrule_static m)

add_executable(ferrule_cli devices.c main.c terminal.c check/run.c)
target_link_libraries(ferrule_cli PRIVATE ferrule_checks)
if(TARGET Jansson::Jansson)
  target_sources(ferrule_cli PRIVATE inspect.c json.c summary.c)
  target_link_libraries(ferrule_cli PRIVATE Jansson::Jansson)
else()
  target_sources(ferrule_cli PRIVATE absent.c)
endif()
set_target_properties(ferrule_cli PROPERTIES OUTPUT_NAME ferrule)
