find_package(dnnl 3 CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS C)

add_library(bench_native MODULE native/ferrule_call.c native/limits.c native/onednn_call.c
            native/opencl_calls.c)
target_link_libraries(bench_native PRIVATE ferrule_static DNNL::dnnl OpenMP::OpenMP_C clblast
                      OpenCL)
set_target_properties(bench_native PROPERTIES C_VISIBILITY_PRESET default
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH ${dnnl_DIR}/../..)
