add_subdirectory(kernel)

# The kernels are pure functions, and watching their every load would take the tests minutes.
if(SAKER_SANITIZE STREQUAL thread)
  target_compile_options(saker_kernels PRIVATE -fno-sanitize=thread)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(FILTER sources EXCLUDE REGEX "^(kernel/.*|base/cpu.c)$")

include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
embed_text(sk_calibration_text engine/calibration.txt sources)
embed_text(sk_tiny_agent_template format/tiny_agent.jinja sources)

add_library(saker STATIC ${sources} $<TARGET_OBJECTS:saker_kernels>
                         $<TARGET_OBJECTS:saker_isas>)
target_include_directories(saker PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
target_link_libraries(saker PRIVATE PkgConfig::JSON PkgConfig::TEXT Threads::Threads m)
