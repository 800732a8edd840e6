ferrule_add_gpu_plugin(cuda backend.c blas.c compiler.c devices.c libraries.c memory.c programs.c)
target_include_directories(ferrule_cuda SYSTEM PRIVATE ${FERRULE_CUDA_INCLUDE})
target_link_libraries(ferrule_cuda PRIVATE ${CMAKE_DL_LIBS})

# NVIDIA's wheels lie beside the package, and the command's copy of the plug-in is above both.
set(paths "$ORIGIN/../../nvidia/cu13/lib")
foreach(minor RANGE 11 18)
  list(APPEND paths "$ORIGIN/../python3.${minor}/site-packages/nvidia/cu13/lib")
endforeach()
list(APPEND paths /usr/local/cuda/lib64)
set_target_properties(ferrule_cuda PROPERTIES INSTALL_RPATH "${paths}" BUILD_WITH_INSTALL_RPATH ON)
target_link_options(ferrule_cuda PRIVATE LINKER:--enable-new-dtags)
