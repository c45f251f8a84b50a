pkg_check_modules(HUB REQUIRED IMPORTED_TARGET libcurl libcrypto)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(saker_hub STATIC ${sources})
target_include_directories(saker_hub PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/app)
target_link_libraries(saker_hub PRIVATE PkgConfig::HUB PkgConfig::JSON)
