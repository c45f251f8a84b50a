add_executable(example_generate generate.c)
target_link_libraries(example_generate PRIVATE saker)
