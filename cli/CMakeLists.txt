if(TARGET Jansson::Jansson)
  add_executable(ferrule_cli devices.c inspect.c main.c summary.c terminal.c check/arrays.c
                 check/histograms.c check/layers.c check/run.c check/trial.c)
  target_link_libraries(ferrule_cli PRIVATE ferrule_static Jansson::Jansson m)
else()
  add_executable(ferrule_cli absent.c)
endif()
set_target_properties(ferrule_cli PROPERTIES OUTPUT_NAME ferrule)
