# The kernels need no library, so that their checker builds for any target.
add_library(saker_kernels OBJECT compare.c matrix.c trial.c ref/ref.c ../base/cpu.c)
target_include_directories(saker_kernels PUBLIC ..)

# Only the files of saker_isas may use more than the baseline instructions; the CPU chooses among
# them. They take minutes to compile, and far longer with sanitizers or full debug information, so a
# sanitized build borrows them from a plain one. The checker runs them against guard pages, and
# sanitizes their source in its emulated form.
set(SAKER_ISAS_FROM "" CACHE PATH "Another build folder, whose compiled instruction sets to use")
target_sources(saker_kernels INTERFACE $<TARGET_OBJECTS:saker_isas>)
if(SAKER_ISAS_FROM)
  include(${SAKER_ISAS_FROM}/isas.cmake)
  set_target_properties(saker_isas PROPERTIES IMPORTED_GLOBAL ON)
  return()
endif()
add_library(saker_isas OBJECT isas.c)
target_include_directories(saker_isas PRIVATE ..)
export(TARGETS saker_isas FILE ${PROJECT_BINARY_DIR}/isas.cmake)

option(SAKER_UNROLL "Unroll the kernels; without that they compile quickly and run slowly" ON)
set(optimized -O2 -fno-sanitize=all)
if(NOT SAKER_UNROLL)
  set(optimized -O1 "-DINLINE=static inline" -DSK_UNROLL=)
endif()

function(add_instruction_set source)
  target_sources(saker_isas PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${ARGN};${optimized};-g1")
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  add_instruction_set(x86/avx2.c ${avx2})
  add_instruction_set(x86/avx512bw.c ${avx512})
  add_instruction_set(x86/avxvnni.c ${avx2} -mavxvnni)
  add_instruction_set(x86/avx512.c ${avx512} -mavx512vnni)
  add_instruction_set(x86/avx512bf16.c ${avx512} -mavx512bf16)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # GCC's early scheduler moves loads far ahead, at the cost of registers. And here GCC leaves a
  # struct as large as a layout in memory, so that no tile would be specialized for one.
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    list(APPEND optimized -fno-schedule-insns --param=sra-max-scalarization-size-Ospeed=256)
  endif()
  add_instruction_set(arm/neon.c -march=armv8.2-a+dotprod)
  add_instruction_set(arm/i8mm.c -march=armv8.2-a+dotprod+i8mm)
endif()
