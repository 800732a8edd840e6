ferrule_add_gpu_plugin(opencl backend.c devices.c memory.c programs.c)
target_compile_definitions(ferrule_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(ferrule_opencl PRIVATE OpenCL::OpenCL)
