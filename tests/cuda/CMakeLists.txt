find_package(OpenMP REQUIRED COMPONENTS C)

# Compiles every kernel with the real NVRTC.
add_executable(compile_kernels compile_kernels.c ${PROJECT_SOURCE_DIR}/src/devices/cuda/compiler.c
                               ${PROJECT_SOURCE_DIR}/src/devices/cuda/libraries.c)
target_link_libraries(compile_kernels PRIVATE ferrule_gpu OpenMP::OpenMP_C ${CMAKE_DL_LIBS})
set_target_properties(compile_kernels PROPERTIES
                      BUILD_RPATH "${FERRULE_CUDA_INCLUDE}/../lib;${FERRULE_CUDA_INCLUDE}/../lib64")

# Stands in for all three of NVIDIA's libraries, in the folder `simulated`.
add_library(simulator MODULE blas.c driver.c nvrtc.c streams.c threads.c)
target_compile_definitions(simulator PRIVATE _GNU_SOURCE SOURCES="${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(simulator PRIVATE -U_FORTIFY_SOURCE)
set_target_properties(simulator PROPERTIES C_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY simulated)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/simulated)
foreach(name libcuda.so.1 libnvrtc.so.13 libcublasLt.so.13)
  file(CREATE_LINK libsimulator.so ${CMAKE_CURRENT_BINARY_DIR}/simulated/${name} SYMBOLIC)
endforeach()

foreach(target compile_kernels simulator)
  target_include_directories(${target} SYSTEM PRIVATE ${FERRULE_CUDA_INCLUDE})
endforeach()
