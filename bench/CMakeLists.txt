add_executable(saker_limits limits.c)
set_target_properties(saker_limits PROPERTIES OUTPUT_NAME limits)
target_include_directories(saker_limits PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(saker_limits PRIVATE saker)

# A limit is worth nothing if the build type slows it.
target_compile_options(saker_limits PRIVATE -O2)
