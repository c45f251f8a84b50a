pkg_check_modules(SERVER REQUIRED IMPORTED_TARGET libmicrohttpd libutf8proc)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
embed_folder(server_asset server/assets.h ${PROJECT_SOURCE_DIR}/app/web sources)
embed_folder(server_preset server/assets.h ${PROJECT_SOURCE_DIR}/app/presets sources)

add_library(saker_server STATIC ${sources})
target_include_directories(saker_server PUBLIC ${PROJECT_SOURCE_DIR}/app)
target_link_libraries(saker_server PUBLIC saker PRIVATE PkgConfig::SERVER PkgConfig::JSON
                                                        Threads::Threads m)
