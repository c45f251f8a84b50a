cmake_minimum_required(VERSION 3.22)
project(saker VERSION 0.1.0 LANGUAGES C)

option(SAKER_TESTS "Build the tests" OFF)
option(SAKER_WERROR "Treat warnings as errors" OFF)
set(SAKER_SANITIZE "" CACHE STRING "Sanitizers, as -fsanitize takes them")

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()

# A fused multiply-add that the compiler chose would break the same-bits promise.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wstrict-prototypes
                    -Wmissing-prototypes -Wvla -Wformat=2 -Wno-format-nonliteral)
add_compile_definitions(_GNU_SOURCE SAKER_VERSION_TEXT="${PROJECT_VERSION}")
if(SAKER_WERROR)
  add_compile_options(-Werror)
endif()
if(SAKER_SANITIZE)
  add_compile_options(-fsanitize=${SAKER_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SAKER_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JSON REQUIRED IMPORTED_TARGET json-c)
pkg_check_modules(TEXT REQUIRED IMPORTED_TARGET libpcre2-8 libutf8proc)

add_subdirectory(src)
add_subdirectory(app)
add_subdirectory(bench)
if(SAKER_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
