set(root ${PROJECT_SOURCE_DIR}/src)
set(texts ${CMAKE_CURRENT_SOURCE_DIR}/prelude.cl)
foreach(name activation activation_table half keys rounding)
  list(APPEND texts ${root}/element/${name}.h)
endforeach()
foreach(name parameters.h common.cl copy.cl encode.cl extent.cl histogram.cl pack.cl product.cl
             quantize.cl)
  list(APPEND texts ${root}/devices/gpu/kernels/${name})
endforeach()
add_custom_command(
  OUTPUT embedded.c embedded.h DEPENDS ${texts} ../gpu/embed.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DFILES=${texts}" -DOUTPUT=embedded -P ${root}/devices/gpu/embed.cmake)
add_custom_target(ferrule_embedded DEPENDS embedded.h)

add_library(ferrule_opencl MODULE
  backend.c devices.c memory.c programs.c embedded.c
  ../gpu/cache.c ../gpu/copy.c ../gpu/extent.c ../gpu/histogram.c ../gpu/layer.c ../gpu/linear.c
  ../gpu/plan.c ../gpu/program_text.c ../gpu/quantize.c)
add_dependencies(ferrule_opencl ferrule_embedded)
target_include_directories(ferrule_opencl PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(ferrule_opencl PRIVATE _GNU_SOURCE CL_TARGET_OPENCL_VERSION=120)
# It takes a private copy of a few files of base/ from the static library, and nothing else.
target_link_libraries(ferrule_opencl PRIVATE ferrule_internal ferrule_static OpenCL::OpenCL
                                             Threads::Threads m)
target_link_options(ferrule_opencl PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
set_target_properties(ferrule_opencl PROPERTIES PREFIX "" OUTPUT_NAME opencl
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ferrule-plugins)
