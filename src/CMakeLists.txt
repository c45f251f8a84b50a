add_subdirectory(kernel)

# The kernels are pure functions, and watching their every load would take the tests minutes.
if(SAKER_SANITIZE STREQUAL thread)
  target_compile_options(saker_kernels PRIVATE -fno-sanitize=thread)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(FILTER sources EXCLUDE REGEX "^(kernel/.*|base/cpu.c)$")
if(TARGET saker_ggml)
  set(gpu_sources ${sources})
  list(FILTER gpu_sources INCLUDE REGEX "^backend/(ggml/|no_gpu)")
  set_source_files_properties(${gpu_sources} PROPERTIES COMPILE_DEFINITIONS
                              "${SAKER_GGML_DEFINITIONS}")
else()
  list(FILTER sources EXCLUDE REGEX "^backend/ggml/")
endif()

include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
embed_text(sk_calibration_text engine/calibration.txt sources)
embed_text(sk_tiny_agent_template format/tiny_agent.jinja sources)

add_library(saker STATIC ${sources} $<TARGET_OBJECTS:saker_kernels>
                         $<TARGET_OBJECTS:saker_isas>)
target_include_directories(saker PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
target_link_libraries(saker PRIVATE PkgConfig::JSON PkgConfig::TEXT Threads::Threads m)
if(TARGET saker_ggml)
  target_link_libraries(saker PRIVATE saker_ggml)
endif()
add_library(saker::saker ALIAS saker)

# What is installed, for programs and bindings. Releases only add to the API, so the soname stays.
add_library(saker_shared SHARED $<TARGET_OBJECTS:saker> $<TARGET_OBJECTS:saker_kernels>
                                $<TARGET_OBJECTS:saker_isas>)
target_include_directories(saker_shared INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(saker_shared PRIVATE $<TARGET_PROPERTY:saker,LINK_LIBRARIES>)
set_target_properties(saker_shared PROPERTIES OUTPUT_NAME saker EXPORT_NAME saker)
if(NOT SKBUILD) # a wheel cannot hold the links that versions need
  set_target_properties(saker_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
endif()
