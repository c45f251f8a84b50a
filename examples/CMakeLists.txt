# These build with Saker, and also alone against an installation of it.
cmake_minimum_required(VERSION 3.22)
project(saker_examples LANGUAGES C)

if(PROJECT_IS_TOP_LEVEL)
  find_package(saker REQUIRED)
endif()

foreach(name decide generate)
  add_executable(example_${name} ${name}.c)
  target_link_libraries(example_${name} PRIVATE saker::saker)
endforeach()
