find_package(cmocka CONFIG REQUIRED)
find_package(Threads REQUIRED)
option(FERRULE_EMULATE_AVX512 "Also test the AVX-512 kernels' source through SIMDe" ON)

add_library(test_support STATIC support.c variants.c)
target_link_libraries(test_support PUBLIC ferrule_static ferrule_internal ${CMOCKA_LIBRARIES}
                                          Threads::Threads m)

function(emulate name product)
  # The emulation's own integer wrapping is not what the sanitiser is there to find.
  ferrule_add_kernels(${name} 64 ${product} -O1 -Wno-psabi -fno-sanitize=undefined)
  target_include_directories(ferrule_kernels_${name} SYSTEM PRIVATE emulated)
  target_compile_definitions(ferrule_kernels_${name} PRIVATE FR_EMULATED)
  target_link_libraries(test_support PRIVATE ferrule_kernels_${name})
endfunction()
if(FERRULE_EMULATE_AVX512)
  emulate(emulated_avx512 16bit)
  emulate(emulated_avx512_vnni vnni)
  target_compile_definitions(test_support PRIVATE FR_TEST_EMULATED)
endif()

foreach(name allocation backend cgroup devices histogram kernels linear tensor threads)
  add_executable(test_${name} test_${name}.c)
  target_link_libraries(test_${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()
target_link_options(test_allocation PRIVATE LINKER:--wrap=malloc,--wrap=pthread_create)
target_sources(test_backend PRIVATE mock_backend.c)
