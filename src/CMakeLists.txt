find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)

# What the library's own files, and the tests that look inside it, compile with.
add_library(ferrule_internal INTERFACE)
target_include_directories(ferrule_internal INTERFACE ${PROJECT_SOURCE_DIR}/include .)

add_library(ferrule_objects OBJECT
  base/dtype.c base/error.c base/float_mode.c base/memory.c base/operation_facts.c
  base/version.c base/walk.c base/weights.c
  core/cgroup.c core/device.c core/device_string.c core/dispatch.c core/fallback.c
  core/fallback_log.c core/interrupt.c core/layout.c core/mirror.c core/parallel.c core/plugins.c
  core/registry.c core/submit.c core/tensor.c core/thread_count.c
  io/file.c io/layers.c io/replace.c io/types.c
  ops/activation.c ops/copy.c ops/fc.c ops/linear.c ops/linear_apply.c ops/linear_form.c
  ops/linear_parts.c ops/linear_split.c ops/maxima.c ops/quantize.c ops/transfer.c
  ops/array/axes.c ops/array/creation.c ops/array/gather.c ops/array/indexing.c ops/array/joining.c
  ops/array/map.c ops/array/matmul.c ops/array/normalize.c ops/array/reduce.c ops/array/sorting.c
  ops/array/values.c ops/array/views.c
  ops/calibration/balance.c ops/calibration/clip.c ops/calibration/observer.c
  ops/histogram/column.c ops/histogram/edges.c ops/histogram/finish.c ops/histogram/functions.c
  ops/histogram/quantiles.c ops/histogram/ranks.c ops/histogram/regroup.c ops/histogram/rules.c
  ops/histogram/state.c
  ops/histogram/statistics.c ops/histogram/sums.c ops/histogram/thresholds.c
  devices/cpu/backend.c devices/cpu/copy.c devices/cpu/extent.c devices/cpu/processor.c
  devices/cpu/quantize.c devices/cpu/reader.c
  devices/cpu/array/index.c devices/cpu/array/map.c devices/cpu/array/matmul.c
  devices/cpu/array/normalize.c devices/cpu/array/reduce.c devices/cpu/array/scan.c
  devices/cpu/array/search.c devices/cpu/array/share.c devices/cpu/array/sort.c
  devices/cpu/array/vector_math.c devices/cpu/kernels/lane_orders.c
  devices/cpu/histogram/counter.c devices/cpu/histogram/driver.c devices/cpu/histogram/locator.c
  devices/cpu/histogram/plan.c devices/cpu/histogram/small_integers.c devices/cpu/histogram/table.c
  devices/cpu/linear/driver.c devices/cpu/linear/dynamic.c devices/cpu/linear/encode.c
  devices/cpu/linear/features.c devices/cpu/linear/layer.c devices/cpu/linear/plan.c
  devices/cpu/linear/product.c devices/cpu/linear/results.c devices/cpu/linear/strip.c)
target_link_libraries(ferrule_objects PRIVATE ferrule_internal OpenMP::OpenMP_C)
target_compile_definitions(ferrule_objects PRIVATE FR_BUILDING_LIBRARY)
set_source_files_properties(core/plugins.c PROPERTIES COMPILE_DEFINITIONS _GNU_SOURCE)
# Link-time optimisation is for the plumbing alone. It has one budget for inlining, which would
# leave calls inside hot loops, and arithmetic could move across an inlined change of float mode.
get_target_property(compiled_alone ferrule_objects SOURCES)
list(FILTER compiled_alone EXCLUDE REGEX "^(core/|ops/array/|ops/transfer|base/(dtype|memory))")
set_source_files_properties(${compiled_alone} PROPERTIES COMPILE_OPTIONS -fno-lto)
set(objects $<TARGET_OBJECTS:ferrule_objects>)
if(TARGET Jansson::Jansson)
  target_sources(ferrule_objects PRIVATE io/header.c)
  target_link_libraries(ferrule_objects PRIVATE Jansson::Jansson)
else()
  target_sources(ferrule_objects PRIVATE io/header_absent.c)
endif()

# Compiles the kernels of one instruction set, as the object library ferrule_kernels_<name>.
# It has its own of the families in OWN, and takes the others from its BASE, along with its flags.
# ARRAYS and SORTS name another set to take those from.
# PRODUCTS names the product_*.c files of its BYTES and BFLOATS.
function(ferrule_add_kernels name vector_bytes)
  cmake_parse_arguments(PARSE_ARGV 2 set "" "BASE;ARRAYS;SORTS" "OWN;PRODUCTS;FLAGS")
  set(COMMON cast cells epilogue extend locate product_floats rows weights)
  set(DOTS product_nibbles product_unpacked)
  set(SHORTS product_shorts)
  set(ARRAYS elementwise matrices normalize rearrange)
  set(SORTS sorts)
  list(TRANSFORM set_PRODUCTS PREPEND product_ OUTPUT_VARIABLE sources)
  set(target ferrule_kernels_${name})
  add_library(${target} OBJECT)
  foreach(family COMMON DOTS SHORTS BYTES BFLOATS ARRAYS SORTS)
    if(set_${family})
      set(source ${set_${family}})
    elseif(set_BASE AND NOT family IN_LIST set_OWN)
      get_target_property(source ferrule_kernels_${set_BASE} FROM_${family})
    else()
      set(source ${name})
      list(APPEND sources ${${family}})
    endif()
    set_target_properties(${target} PROPERTIES FROM_${family} ${source})
    target_compile_definitions(${target} PRIVATE FR_FROM_${family}=${source})
  endforeach()
  if(set_BASE)
    get_target_property(base_flags ferrule_kernels_${set_BASE} FLAGS)
    list(PREPEND set_FLAGS ${base_flags})
  endif()
  set_target_properties(${target} PROPERTIES FLAGS "${set_FLAGS}" INTERPROCEDURAL_OPTIMIZATION OFF)
  foreach(source table ${sources})
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src/devices/cpu/kernels/${source}.c)
  endforeach()
  target_link_libraries(${target} PRIVATE ferrule_internal)
  target_compile_definitions(${target} PRIVATE FR_VARIANT=${name} FR_VECTOR_BYTES=${vector_bytes})
  target_compile_options(${target} PRIVATE -fno-strict-aliasing -fno-trapping-math ${set_FLAGS})
  set(objects ${objects} $<TARGET_OBJECTS:${target}> PARENT_SCOPE)
endfunction()

ferrule_add_kernels(portable 16 PRODUCTS portable widened)
if(FERRULE_SIMD AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  ferrule_add_kernels(avx2 32 PRODUCTS 16bit widened FLAGS -mavx2 -mfma -mf16c)
  ferrule_add_kernels(avx_vnni 32 BASE avx2 OWN BYTES DOTS SHORTS PRODUCTS dot FLAGS -mavxvnni)
  ferrule_add_kernels(avx512 64 SORTS avx2 PRODUCTS 16bit widened
                      FLAGS -mavx2 -mfma -mf16c -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  ferrule_add_kernels(avx512_vnni 64 BASE avx512 OWN BYTES DOTS SHORTS PRODUCTS dot
                      FLAGS -mavx512vnni)
  ferrule_add_kernels(avx512_bf16 64 BASE avx512_vnni OWN BFLOATS PRODUCTS bf16 FLAGS -mavx512bf16)
  ferrule_add_kernels(amx 64 BASE avx512_bf16 OWN BYTES BFLOATS PRODUCTS amx
                      FLAGS -mamx-tile -mamx-int8 -mamx-bf16)
  target_compile_definitions(ferrule_objects PRIVATE FR_HAS_X86_KERNELS)
elseif(FERRULE_SIMD AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  ferrule_add_kernels(neon 16 PRODUCTS portable widened FLAGS -DFR_NEON)
  ferrule_add_kernels(neon_dot 16 BASE neon OWN BYTES DOTS PRODUCTS dot
                      FLAGS -march=armv8.2-a+dotprod)
  ferrule_add_kernels(neon_i8mm 16 BASE neon_dot OWN BYTES PRODUCTS i8mm
                      FLAGS -march=armv8.2-a+dotprod+i8mm)
  target_compile_definitions(ferrule_objects PRIVATE FR_HAS_ARM_KERNELS)
endif()

add_library(ferrule SHARED ${objects})
add_library(ferrule_static STATIC ${objects})
set(needed OpenMP::OpenMP_C Threads::Threads m ${CMAKE_DL_LIBS})
# An installed static library names them as flags, which serve a project in any language.
set(flags ${OpenMP_C_LIB_NAMES} pthread m ${CMAKE_DL_LIBS})
if(TARGET Jansson::Jansson)
  list(APPEND needed Jansson::Jansson)
  list(APPEND flags jansson)
endif()
list(REMOVE_DUPLICATES flags)
list(TRANSFORM flags PREPEND -l)
if(OpenMP_omp_LIBRARY)
  cmake_path(GET OpenMP_omp_LIBRARY PARENT_PATH llvm_folder)
  list(PREPEND flags -L${llvm_folder})
endif()
set_target_properties(ferrule_static PROPERTIES INSTALLED_LIBRARIES "${flags}")
target_link_libraries(ferrule_static INTERFACE "$<INSTALL_INTERFACE:${flags}>")
foreach(library ferrule ferrule_static)
  add_library(ferrule::${library} ALIAS ${library})
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE "$<BUILD_INTERFACE:${needed}>")
  set_target_properties(${library} PROPERTIES OUTPUT_NAME ferrule)
endforeach()
set_target_properties(ferrule PROPERTIES VERSION ${PROJECT_VERSION}
                                         SOVERSION ${PROJECT_VERSION_MAJOR})
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # Threads that outlive a dlclose still run the library's clean-up code when they end.
  target_link_options(ferrule PRIVATE LINKER:-z,nodelete LINKER:--exclude-libs,ALL)
endif()

if(FERRULE_OPENCL)
  find_package(OpenCL QUIET)
endif()
# Only CUDA's headers are needed, from a toolkit or from NVIDIA's wheels.
function(ferrule_check_cuda_headers result folder)
  file(STRINGS ${folder}/cuda.h version REGEX "^#define CUDA_VERSION 13")
  if(NOT version OR NOT EXISTS ${folder}/nvrtc.h OR NOT EXISTS ${folder}/cublasLt.h
     OR NOT EXISTS ${folder}/crt/host_defines.h)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
if(FERRULE_CUDA)
  find_program(FERRULE_NVCC nvcc)
  cmake_path(GET FERRULE_NVCC PARENT_PATH nvcc_folder)
  find_path(FERRULE_CUDA_INCLUDE cuda.h VALIDATOR ferrule_check_cuda_headers
            HINTS ENV CUDA_HOME ENV CUDA_PATH ${nvcc_folder}/.. /usr/local/cuda ${CMAKE_PREFIX_PATH}
            PATH_SUFFIXES include nvidia/cu13/include)
endif()

if(OpenCL_FOUND OR FERRULE_CUDA_INCLUDE)
  add_subdirectory(devices/gpu)
endif()
if(OpenCL_FOUND)
  add_subdirectory(devices/opencl)
endif()
if(FERRULE_CUDA AND FERRULE_CUDA_INCLUDE)
  add_subdirectory(devices/cuda)
endif()
