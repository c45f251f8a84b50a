add_executable(check_kernels main.c cases.c timing.c emulated.c)
target_link_libraries(check_kernels PRIVATE saker_kernels m)
add_test(NAME check_kernels COMMAND check_kernels)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(emulated emulated_avxvnni.c emulated_avx512.c emulated_avx512bf16.c)
  target_sources(check_kernels PRIVATE ${emulated})
  set_source_files_properties(${emulated} PROPERTIES COMPILE_OPTIONS
                              "-mavx2;-mfma;-mf16c;-Wno-psabi;-O1;-g1")
elseif(CMAKE_CROSSCOMPILING)
  # The emulator has every instruction set, so one that is skipped was not detected.
  set_tests_properties(check_kernels PROPERTIES FAIL_REGULAR_EXPRESSION "lacks it")
endif()
