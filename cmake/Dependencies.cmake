# Third-party libraries. scripts/setup.sh lists the Debian packages that provide them.

# scripts/backports.sh puts there what Ubuntu 22.04 lacks.
set(backports ${PROJECT_SOURCE_DIR}/build/backports)
list(APPEND CMAKE_PREFIX_PATH ${backports})

include(KernelDependencies)
find_package(HDF5 REQUIRED COMPONENTS C HL)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(pugixml REQUIRED)
find_package(TIFF 4.5 REQUIRED)
find_package(ZLIB REQUIRED)
if(EXISTS ${backports})
  # What its static libtiff decompresses with.
  target_link_libraries(TIFF::TIFF INTERFACE jpeg lzma zstd ZLIB::ZLIB)
endif()
pkg_check_modules(TURBOJPEG REQUIRED IMPORTED_TARGET libturbojpeg)
# Only its headers are needed here. The libraries are loaded when a video is opened.
pkg_check_modules(FFMPEG REQUIRED libavformat libavcodec libavutil)

if(BEADLOOP_PROGRAM)
  find_package(CLI11 REQUIRED)
  find_package(tomlplusplus REQUIRED)
  pkg_check_modules(ARAVIS REQUIRED IMPORTED_TARGET aravis-0.8>=0.8.23)
  find_path(DYGRAPHS_DIR dygraph.min.js PATHS /usr ${backports} PATH_SUFFIXES share/javascript/dygraphs REQUIRED)
endif()
