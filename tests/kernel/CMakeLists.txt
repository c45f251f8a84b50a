add_executable(check_kernels main.c matrices.c floats.c timing.c emulated.c)
target_link_libraries(check_kernels PRIVATE saker_kernels m)
add_test(NAME check_kernels COMMAND check_kernels)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(check_kernels PRIVATE emulated_avx512.c)
  set_source_files_properties(emulated_avx512.c PROPERTIES COMPILE_OPTIONS
                              "-mavx2;-mfma;-mf16c;-Wno-psabi;-O1;-g1")
endif()
