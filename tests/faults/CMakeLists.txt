# Linking this reroutes a program's calls that read files.
add_library(failing_reads OBJECT failing_reads.c)
target_include_directories(failing_reads PUBLIC .)
foreach(function open access stat lstat fstat opendir readdir read pread mmap)
  target_link_options(failing_reads INTERFACE LINKER:--wrap=${function})
endforeach()
target_link_libraries(test_reads PRIVATE failing_reads)

# The command again, for tests/e2e/test_failing_reads.py.
find_package(Iconv REQUIRED)
pkg_check_modules(CLI REQUIRED IMPORTED_TARGET libedit libutf8proc)
add_executable(saker_failing_reads $<TARGET_OBJECTS:saker_cli>)
target_link_libraries(saker_failing_reads PRIVATE failing_reads
                                                  $<TARGET_PROPERTY:saker_cli,LINK_LIBRARIES>)
