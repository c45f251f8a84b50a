# The program sees the public header only: src/ is not on its include path.
add_subdirectory(hub)
add_subdirectory(server)

find_package(Iconv REQUIRED)
pkg_check_modules(CLI REQUIRED IMPORTED_TARGET libedit libutf8proc)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cli/*.c)
add_executable(saker_cli ${sources})
set_target_properties(saker_cli PROPERTIES OUTPUT_NAME saker
                                           RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(saker_cli PRIVATE saker_hub saker_server saker PkgConfig::CLI PkgConfig::JSON
                                        Iconv::Iconv m)
