beadloop_library(drivers
  src/image_files.cpp
  src/jpeg.cpp
  src/pgm.cpp
  src/png.cpp
  src/simulator.cpp
  src/tiff_handle.cpp
  src/tiff_page.cpp
  src/tiff_reader.cpp
  src/tiff_writer.cpp)
target_link_libraries(beadloop_drivers PUBLIC beadloop::core beadloop::sim PRIVATE PkgConfig::TURBOJPEG PNG::PNG TIFF::TIFF)
