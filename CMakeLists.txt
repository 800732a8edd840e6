cmake_minimum_required(VERSION 3.25)

file(STRINGS include/ferrule/ferrule.h version_line REGEX "^#define FR_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(ferrule VERSION ${version} LANGUAGES C
        DESCRIPTION "Fast quantised linear layers and exact histograms")

option(FERRULE_PYTHON "Build the Python extension" OFF)
option(FERRULE_BUNDLE "Put libgomp and Jansson in the wheel" OFF)
option(FERRULE_FILES "Read and write files from C, if Jansson is installed" ON)
option(FERRULE_OPENCL "Build the opencl plug-in, if OpenCL is installed" ON)
option(FERRULE_CUDA "Build the cuda plug-in, if the headers of CUDA 13 are installed" ON)
option(FERRULE_SIMD "Build the kernels for each instruction set, and not only the portable ones" ON)
option(FERRULE_TESTS "Build the C tests (needs cmocka)" OFF)
option(FERRULE_CUDA_TESTS "Build the tools that test the cuda plug-in without a GPU" OFF)
option(FERRULE_BENCH "Build the C side of the benchmarks (needs oneDNN 3)" OFF)
option(FERRULE_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FERRULE_LIBFUZZER "With those, build the fuzzers for libFuzzer (needs clang)" OFF)

# Not cached, so that a project which includes this one keeps its own choice.
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Contraction would make results depend on the compiler; kernels write fma where they want it.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wvla
                    -Wmissing-prototypes -Werror=implicit-function-declaration)
if(FERRULE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(FERRULE_LIBFUZZER)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# A small operation from Python is mostly calls between files. The libraries that C programs link
# stay plain, since objects for link-time optimisation suit only the compiler that made them.
if(SKBUILD)
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  add_compile_options(-fno-strict-aliasing)
endif()

# Without Jansson, the C functions for files, and the command, say that they need it.
find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY jansson)
if(FERRULE_FILES AND JANSSON_INCLUDE_DIR AND JANSSON_LIBRARY)
  add_library(Jansson::Jansson UNKNOWN IMPORTED GLOBAL)
  set_target_properties(Jansson::Jansson PROPERTIES IMPORTED_LOCATION ${JANSSON_LIBRARY}
                        INTERFACE_INCLUDE_DIRECTORIES ${JANSSON_INCLUDE_DIR})
endif()

add_subdirectory(src)
add_subdirectory(cli)
get_property(plugins GLOBAL PROPERTY FERRULE_PLUGINS)

# element/ is for a plug-in's kernels, which need not rewrite the arithmetic.
function(ferrule_install_headers folder)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ferrule/ ${PROJECT_SOURCE_DIR}/src/element
          DESTINATION ${folder}/ferrule COMPONENT headers)
endfunction()

if(FERRULE_PYTHON)
  add_subdirectory(python)
endif()
if(SKBUILD)
  include(cmake/wheel.cmake)
else()
  include(cmake/install.cmake)
endif()
if(FERRULE_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
  if(FERRULE_SANITIZE)
    add_subdirectory(tests/fuzz)
  endif()
endif()
if(FERRULE_CUDA_TESTS)
  add_subdirectory(tests/cuda)
endif()
if(FERRULE_BENCH)
  add_subdirectory(bench)
endif()
