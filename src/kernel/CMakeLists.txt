# The kernels need no library, so that their checker builds for any target.
add_library(saker_kernels OBJECT isas.c matrix.c ref/ref.c ../base/cpu.c)
target_include_directories(saker_kernels PUBLIC ..)

# Only these files may use more than the baseline instructions; the CPU chooses among them.
# Unrolled, they take many minutes to compile with sanitizers or full debug information. The checker
# runs them against guard pages, and sanitizes their source in its emulated form.
set(unrolled -O2 -g1 -fno-sanitize=all)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
  foreach(isa avx2 avx512)
    target_sources(saker_kernels PRIVATE x86/${isa}.c)
    set_source_files_properties(x86/${isa}.c PROPERTIES COMPILE_OPTIONS "${${isa}};${unrolled}")
  endforeach()
endif()
