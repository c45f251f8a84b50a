# What `cmake --install` and CPack put in place. A Python wheel takes the same tree.
include(CMakePackageConfigHelpers)

add_custom_target(installed ALL DEPENDS saker_cli saker_shared)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/saker)
install(TARGETS saker_cli)
install(TARGETS saker_shared EXPORT saker)
install(DIRECTORY include/saker TYPE INCLUDE)
install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

install(EXPORT saker NAMESPACE saker:: FILE saker-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(saker-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/saker-config-version.cmake DESTINATION ${package_folder})

# Its paths start from its own folder, so that the tree can be installed under any prefix.
file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/saker.pc.in saker.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/saker.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# Installs what `saker reference` prints in `format`.
function(install_reference format path)
  get_filename_component(folder ${path} DIRECTORY)
  set(file ${PROJECT_BINARY_DIR}/reference/${path})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/reference/${folder})
  add_custom_command(OUTPUT ${file} COMMAND saker_cli reference --format ${format} > ${file}
                     DEPENDS saker_cli)
  add_custom_target(reference_${format} DEPENDS ${file})
  add_dependencies(installed reference_${format})
  install(FILES ${file} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  install_reference(man man/man1/saker.1)
  install_reference(bash bash-completion/completions/saker)
  install_reference(fish fish/vendor_completions.d/saker.fish)
  if(CMAKE_INSTALL_PREFIX STREQUAL /usr AND EXISTS /etc/debian_version)
    install_reference(zsh zsh/vendor-completions/_saker)
  else()
    install_reference(zsh zsh/site-functions/_saker)
  endif()
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Saker maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
include(CPack)
