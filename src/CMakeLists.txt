file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(saker STATIC ${sources})
target_include_directories(saker PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
target_link_libraries(saker PRIVATE PkgConfig::JSON PkgConfig::TEXT Threads::Threads m)
