# What `cmake --install` and CPack put where.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS beadloop)
install(TARGETS beadloop_shared beadloop_clients EXPORT beadloop INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY clients/c/ TYPE INCLUDE)
install(DIRECTORY docs examples TYPE DOC PATTERN scene EXCLUDE PATTERN data EXCLUDE PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/beadloop/manual DESTINATION share/beadloop OPTIONAL)
install(DIRECTORY clients/matlab DESTINATION ${CMAKE_INSTALL_DATADIR}/beadloop)
install(FILES README.md firmware-host/beadloop.service TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/beadloop)
install(EXPORT beadloop NAMESPACE beadloop:: FILE beadloopConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(beadloopConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/beadloopConfigVersion.cmake DESTINATION ${package_folder})

# Its paths count from where it lies, so that the prefix can be chosen at installation.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/beadloop.pc.in beadloop.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/beadloop.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The beadloop developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Real-time bead tracking for magnetic tweezers")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The beadloop program, its C library and headers, and the manual.")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# It is loaded only for a video, so the program's own list of libraries does not name it.
string(REGEX MATCH "^[0-9]+" avformat "${FFMPEG_libavformat_VERSION}")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libavformat${avformat})
set(CPACK_STRIP_FILES ON)
include(CPack)
