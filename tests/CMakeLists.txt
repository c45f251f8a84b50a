pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Each unit/test_*.c is a cmocka program; each drivers/*.c is a program that Python tests run.
# Both may use the library's inner headers, and whatever else lies in unit/.
file(GLOB units CONFIGURE_DEPENDS unit/test_*.c)
file(GLOB drivers CONFIGURE_DEPENDS drivers/*.c)
file(GLOB support CONFIGURE_DEPENDS unit/*.c)
list(REMOVE_ITEM support ${units})

add_library(test_support STATIC ${support})
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/src unit)
target_compile_definitions(test_support PUBLIC FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
target_link_libraries(test_support PUBLIC saker PkgConfig::CMOCKA PkgConfig::JSON)

# The tests in which threads share data are labelled so, for ThreadSanitizer.
set(threaded test_base test_decide test_expert_cache test_grammar test_saved_state test_scheduler
             test_sequence test_skip test_speculation test_turns)
add_custom_target(threaded_tests)

# These make allocations or reads fail, through an option that Apple's linker lacks.
if(APPLE)
  list(FILTER units EXCLUDE REGEX "_(memory|reads)\\.c$")
endif()

foreach(source ${units} ${drivers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  if(name MATCHES "_memory$")
    target_link_options(${name} PRIVATE LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc)
  endif()
  if(source IN_LIST units)
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT
                         SAKER_CACHE=${CMAKE_CURRENT_BINARY_DIR}/cache)
    if(name IN_LIST threaded)
      add_dependencies(threaded_tests ${name})
      set_tests_properties(${name} PROPERTIES LABELS threaded)
    endif()
  endif()
endforeach()

# This test makes the library's allocations fail. Apple's linker cannot reroute them.
if(APPLE)
  target_compile_definitions(test_allocations PRIVATE CANNOT_WRAP)
else()
  foreach(function malloc calloc realloc strdup strndup mmap)
    target_link_options(test_allocations PRIVATE LINKER:--wrap=${function})
  endforeach()
endif()

add_subdirectory(kernel)

if(NOT APPLE)
  add_subdirectory(faults)
  add_subdirectory(fuzz)
endif()
if(TARGET saker_ggml)
  add_subdirectory(gpu)
endif()
