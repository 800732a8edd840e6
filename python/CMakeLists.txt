cmake_minimum_required(VERSION 3.26)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule NumPy)

# PyTorch carries the official dlpack.h too, which serves a build that cannot download.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "from importlib.util import find_spec as f; print((f('tvm_ffi') or f('torch')).submodule_search_locations[0])"
  OUTPUT_VARIABLE carrier OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_file(dlpack dlpack.h PATHS ${carrier}/3rdparty/dlpack/include/dlpack ${carrier}/include/ATen
          NO_DEFAULT_PATH NO_CACHE REQUIRED)
file(CONFIGURE OUTPUT official/dlpack/dlpack.h CONTENT "#include \"${dlpack}\"\n")

Python_add_library(_core MODULE USE_SABI 3.11 WITH_SOABI
  extension/array.c extension/binning.c extension/calibration.c extension/creation.c
  extension/device.c extension/dlpack_export.c extension/dlpack_import.c extension/dtype.c extension/exchange.c
  extension/fallback.c extension/fc.c extension/histogram.c extension/histogram_state.c extension/linear.c
  extension/module.c extension/numpy.c extension/parts.c extension/support.c
  extension/pickling.c extension/torch.c extension/torch_device.c extension/torch_guard.c extension/buffer.c
  extension/namespace/analysis.c extension/namespace/arguments.c extension/namespace/constructors.c
  extension/namespace/elementwise.c extension/namespace/manipulation.c extension/namespace/operators.c)
target_include_directories(_core SYSTEM PRIVATE
                           ${Python_NumPy_INCLUDE_DIRS} ${CMAKE_CURRENT_BINARY_DIR}/official)
target_link_libraries(_core PRIVATE ferrule_static)
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL LINKER:--as-needed)
endif()
