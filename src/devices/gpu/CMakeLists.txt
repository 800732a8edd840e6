file(GLOB texts CONFIGURE_DEPENDS kernels/* ../*/*_prelude.cl ../../element/*.h
     ${PROJECT_SOURCE_DIR}/include/ferrule/operations.h)
add_custom_command(
  OUTPUT embedded.c embedded.h DEPENDS ${texts} embed.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} "-DFILES=${texts}" -DOUTPUT=embedded -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)
add_custom_target(ferrule_embedded DEPENDS embedded.h)

add_library(ferrule_gpu STATIC
  axis.c cache.c copy.c counting.c extent.c histogram.c index.c layer.c linear.c map.c matmul.c
  normalize.c plan.c product.c totals.c program_text.c programs.c quantize.c sources.c embedded.c)
add_dependencies(ferrule_gpu ferrule_embedded)
target_include_directories(ferrule_gpu PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(ferrule_gpu PUBLIC _GNU_SOURCE)
# It takes a private copy of a few files of base/ from the static library, and nothing else.
target_link_libraries(ferrule_gpu PUBLIC ferrule_internal ferrule_static Threads::Threads m)

# A back end over the shared plans, as the target ferrule_<type>.
function(ferrule_add_gpu_plugin type)
  add_library(ferrule_${type} MODULE ${ARGN})
  target_link_libraries(ferrule_${type} PRIVATE ferrule_gpu)
  target_link_options(ferrule_${type} PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
  set_target_properties(ferrule_${type} PROPERTIES PREFIX "" OUTPUT_NAME ${type}
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ferrule-plugins)
  set_property(GLOBAL APPEND PROPERTY FERRULE_PLUGINS ferrule_${type})
endfunction()
