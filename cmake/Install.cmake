# What `cmake --install` gives. No file names the prefix, so an installed tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS ullm_program ullm_eswap)
install(FILES tools/ullm/ullm.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES sample/sample.gguf sample/README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/ullm)
install(FILES LICENSE TYPE DOC)
install(DIRECTORY docs/ TYPE DOC)

# The Mac OS X builds' library has Linux's calling convention, which no compiler there can link.
if(NOT ULLM_PLATFORM STREQUAL "posix")
  return()
endif()

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ullm)
install(TARGETS ullm EXPORT ullm INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ullm/api/ullm.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ullm)
install(EXPORT ullm NAMESPACE ullm:: FILE ullmConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(ullmConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ullmConfigVersion.cmake DESTINATION ${package_dir})

function(ullm_install_pkg_config)
  set(from ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
  file(RELATIVE_PATH include_dir ${from} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  list(TRANSFORM ULLM_CXX_RUNTIME PREPEND -l OUTPUT_VARIABLE libraries)
  list(JOIN libraries " " libraries)
  configure_file(cmake/ullm.pc.in ullm.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/ullm.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
ullm_install_pkg_config()
