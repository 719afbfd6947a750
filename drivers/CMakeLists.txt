beadloop_library(drivers
  src/pixel_codes.cpp
  src/simulator.cpp
  src/cameras/frame_numbering.cpp
  src/cameras/genicam.cpp
  src/cameras/genicam_setup.cpp
  src/cameras/gige_server.cpp
  src/cameras/inbox.cpp
  src/cameras/link.cpp
  src/cameras/replay.cpp
  src/cameras/ring.cpp
  src/cameras/v4l2.cpp
  src/cameras/v4l2_device.cpp
  src/files/image_files.cpp
  src/files/jpeg.cpp
  src/files/netpbm.cpp
  src/files/planes.cpp
  src/files/png.cpp
  src/files/raw.cpp
  src/files/series.cpp
  src/files/tiff_handle.cpp
  src/files/tiff_labels.cpp
  src/files/tiff_page.cpp
  src/files/tiff_reader.cpp
  src/files/tiff_writer.cpp)
target_link_libraries(beadloop_drivers
  PUBLIC beadloop::core beadloop::sim
  PRIVATE beadloop::clients Boost::headers PkgConfig::ARAVIS PkgConfig::TURBOJPEG PNG::PNG pugixml::pugixml TIFF::TIFF)
