foreach(name decide generate)
  add_executable(example_${name} ${name}.c)
  target_link_libraries(example_${name} PRIVATE saker)
endforeach()
