# The reader of tables is part of the command. These are all the files that it needs.
set(names cli/table/csv cli/table/encoding cli/table/jsonl cli/table/labels cli/table/layout
          cli/table/reader cli/table/source cli/table/writer cli/failure cli/input cli/interrupt
          cli/output server/fault server/parse server/text)
list(TRANSFORM names REPLACE ".+" "${PROJECT_SOURCE_DIR}/app/\\0.c")
add_library(fuzz_tables OBJECT EXCLUDE_FROM_ALL ${names})
set_target_properties(fuzz_tables PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(fuzz_tables PUBLIC ${PROJECT_SOURCE_DIR}/app)
target_link_libraries(fuzz_tables PUBLIC saker PkgConfig::JSON PkgConfig::TEXT m)

# One program holds every target. The fuzz preset gives it libFuzzer; other builds get mutator.c.
file(GLOB sources CONFIGURE_DEPENDS *.c targets/*.c)
add_executable(fuzz)
if(SAKER_SANITIZE MATCHES fuzzer)
  list(FILTER sources EXCLUDE REGEX "/mutator\\.c$")
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
elseif(NOT SAKER_SANITIZE MATCHES address)
  set_target_properties(fuzz PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
target_sources(fuzz PRIVATE ${sources})
target_include_directories(fuzz PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzz PRIVATE fuzz_tables)
target_link_options(fuzz PRIVATE LINKER:--wrap=sk_file_map,--wrap=sk_file_unmap)
