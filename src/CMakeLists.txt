find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)

# What the library's own files, and the tests that look inside it, compile with.
add_library(ferrule_internal INTERFACE)
target_include_directories(ferrule_internal INTERFACE ${PROJECT_SOURCE_DIR}/include .)

add_library(ferrule_objects OBJECT
  base/dtype.c base/error.c base/float_mode.c base/memory.c base/version.c base/walk.c
  core/cgroup.c core/device.c core/device_string.c core/dispatch.c core/layout.c core/parallel.c
  core/registry.c core/submit.c core/tensor.c core/thread_count.c
  ops/activation.c ops/copy.c ops/linear.c ops/linear_apply.c ops/linear_form.c ops/transfer.c
  ops/histogram/column.c ops/histogram/edges.c ops/histogram/finish.c ops/histogram/functions.c
  ops/histogram/quantiles.c ops/histogram/regroup.c ops/histogram/rules.c ops/histogram/state.c
  ops/histogram/statistics.c ops/histogram/sums.c ops/histogram/thresholds.c
  devices/cpu/backend.c devices/cpu/copy.c devices/cpu/extent.c devices/cpu/processor.c
  devices/cpu/quantize.c devices/cpu/reader.c
  devices/cpu/histogram/counter.c devices/cpu/histogram/driver.c devices/cpu/histogram/locator.c
  devices/cpu/histogram/plan.c devices/cpu/histogram/small_integers.c devices/cpu/histogram/table.c
  devices/cpu/linear/driver.c devices/cpu/linear/encode.c devices/cpu/linear/layer.c
  devices/cpu/linear/plan.c devices/cpu/linear/product_float.c devices/cpu/linear/product_int8.c)
target_link_libraries(ferrule_objects PRIVATE ferrule_internal OpenMP::OpenMP_C)
target_compile_definitions(ferrule_objects PRIVATE FR_BUILDING_LIBRARY)
set(objects $<TARGET_OBJECTS:ferrule_objects>)

# Compiles the kernels for one instruction set, as the object library ferrule_kernels_<name>.
function(ferrule_add_kernels name vector_bytes product)
  set(sources cast.c cells.c epilogue.c extend.c floats.c locate.c rows.c table.c weights.c
              product_${product}.c)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/devices/cpu/kernels/)
  add_library(ferrule_kernels_${name} OBJECT ${sources})
  target_link_libraries(ferrule_kernels_${name} PRIVATE ferrule_internal)
  target_compile_definitions(ferrule_kernels_${name} PRIVATE
                             FR_VARIANT=${name} FR_VECTOR_BYTES=${vector_bytes})
  target_compile_options(ferrule_kernels_${name} PRIVATE
                         -fno-strict-aliasing -fno-trapping-math ${ARGN})
  set(objects ${objects} $<TARGET_OBJECTS:ferrule_kernels_${name}> PARENT_SCOPE)
endfunction()

ferrule_add_kernels(portable 16 portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(avx2 -mavx2 -mfma)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  ferrule_add_kernels(avx2 32 16bit ${avx2})
  ferrule_add_kernels(avx512 64 16bit ${avx512})
  ferrule_add_kernels(avx512_vnni 64 vnni ${avx512} -mavx512vnni)
  target_compile_definitions(ferrule_objects PRIVATE FR_HAS_X86_KERNELS)
endif()

add_library(ferrule SHARED ${objects})
add_library(ferrule_static STATIC ${objects})
foreach(library ferrule ferrule_static)
  add_library(ferrule::${library} ALIAS ${library})
  target_include_directories(${library} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${library} PRIVATE OpenMP::OpenMP_C Threads::Threads m)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME ferrule)
endforeach()
set_target_properties(ferrule PROPERTIES VERSION ${PROJECT_VERSION}
                                         SOVERSION ${PROJECT_VERSION_MAJOR})
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # Threads that outlive a dlclose still run the library's clean-up code when they end.
  target_link_options(ferrule PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
endif()
