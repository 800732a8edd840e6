find_package(cmocka CONFIG REQUIRED)
find_package(Threads REQUIRED)
option(FERRULE_EMULATE_AVX512 "Also test the source of kernels that the processor lacks" ON)

add_library(test_support STATIC support.c variants.c)
target_link_libraries(test_support PUBLIC ferrule_static ferrule_internal ${CMOCKA_LIBRARIES}
                                          Threads::Threads m)

target_include_directories(test_support SYSTEM PUBLIC ${CMOCKA_INCLUDE_DIR})

function(emulate name)
  ferrule_add_kernels(${name} 64 ${ARGN})
  target_include_directories(ferrule_kernels_${name} SYSTEM PRIVATE emulated)
  target_compile_definitions(ferrule_kernels_${name} PRIVATE FR_EMULATED)
  target_link_libraries(test_support PRIVATE ferrule_kernels_${name})
endfunction()
if(TARGET ferrule_kernels_avx2 AND FERRULE_EMULATE_AVX512)
  # The emulation's own integer wrapping is not what the sanitiser is there to find.
  emulate(emulated_avx512 ARRAYS avx2 SORTS avx2 PRODUCTS 16bit widened FLAGS -O1 -Wno-psabi -fno-sanitize=undefined)
  emulate(emulated_avx512_vnni BASE emulated_avx512 OWN BYTES DOTS SHORTS PRODUCTS dot
          FLAGS -DFR_EMULATED_VNNI)
  emulate(emulated_amx BASE emulated_avx512_vnni OWN BYTES BFLOATS PRODUCTS amx FLAGS -O2)
  # AVX-VNNI's source, with the instructions in AVX-512's encoding.
  ferrule_add_kernels(avx_vnni_as_avx512 32 BASE avx2 OWN BYTES DOTS SHORTS PRODUCTS dot
                      FLAGS -mavx512vnni -mavx512vl)
  target_link_libraries(test_support PRIVATE ferrule_kernels_avx_vnni_as_avx512)
  target_compile_definitions(test_support PRIVATE FR_TEST_EMULATED)
endif()

set(names allocation backend cgroup combinations devices histogram kernels linear products tensor
          threads)
if(TARGET Jansson::Jansson)
  list(APPEND names files)
endif()
foreach(name ${names})
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()
# The costliest start first, so that no core idles at the end.
set_tests_properties(products PROPERTIES COST 1)
target_link_options(test_allocation PRIVATE LINKER:--wrap=malloc,--wrap=pthread_create)
target_sources(test_backend PRIVATE mock_backend.c)

# The conformance suite, under the sanitisers. Python's tests run it on more devices and plans.
foreach(plugin ${PROJECT_SOURCE_DIR}/examples/plugin/toy.c faulty.c)
  get_filename_component(name ${plugin} NAME_WE)
  add_library(${name} MODULE ${plugin})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  if(NOT CMAKE_CROSSCOMPILING)
    add_test(NAME check_${name} COMMAND ferrule_cli check ${name} --plugin $<TARGET_FILE:${name}>)
  endif()
endforeach()
add_test(NAME check_cpu COMMAND ferrule_cli check cpu)
if(NOT CMAKE_CROSSCOMPILING)
  add_test(NAME check_portable COMMAND ferrule_cli check cpu)
  set_tests_properties(check_portable PROPERTIES ENVIRONMENT FERRULE_ISA=portable)
endif()
if(TARGET ferrule_opencl)
  add_test(NAME check_opencl COMMAND ferrule_cli check opencl)
  set_tests_properties(check_opencl PROPERTIES COST 2 ENVIRONMENT
    "LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/pocl.supp;POCL_EXTRA_BUILD_FLAGS=-cl-opt-disable")
endif()
