# Stored and simulated frames. The shared library needs these, and none of the cameras' libraries.
beadloop_library(movies
  src/pixel_codes.cpp
  src/simulator.cpp
  src/files/bit_depth.cpp
  src/files/file_names.cpp
  src/files/image_files.cpp
  src/files/jpeg.cpp
  src/files/netpbm.cpp
  src/files/npy.cpp
  src/files/planes.cpp
  src/files/png.cpp
  src/files/raw.cpp
  src/files/series.cpp
  src/files/tiff_handle.cpp
  src/files/tiff_labels.cpp
  src/files/tiff_page.cpp
  src/files/tiff_reader.cpp
  src/files/tiff_writer.cpp
  src/files/video.cpp)
target_include_directories(beadloop_movies SYSTEM PRIVATE ${FFMPEG_INCLUDE_DIRS})
target_link_libraries(beadloop_movies
  PUBLIC beadloop::core beadloop::sim
  PRIVATE Boost::headers nlohmann_json::nlohmann_json PkgConfig::TURBOJPEG PNG::PNG pugixml::pugixml TIFF::TIFF ${CMAKE_DL_LIBS})
if(BEADLOOP_QUICK)
  set_source_files_properties(src/pixel_codes.cpp PROPERTIES COMPILE_OPTIONS -O3)
endif()

if(BEADLOOP_PROGRAM)
  beadloop_library(drivers
    src/instrument.cpp
    src/axes/axes.cpp
    src/axes/gcs.cpp
    src/axes/gcs_controller.cpp
    src/axes/line_link.cpp
    src/axes/line_server.cpp
    src/axes/udp_axis.cpp
    src/axes/udp_device.cpp
    src/axes/zaber.cpp
    src/axes/zaber_chain.cpp
    src/cameras/frame_numbering.cpp
    src/cameras/genicam.cpp
    src/cameras/genicam_setup.cpp
    src/cameras/gige_server.cpp
    src/cameras/guarded_mapping.cpp
    src/cameras/inbox.cpp
    src/cameras/link.cpp
    src/cameras/lockstep.cpp
    src/cameras/period_counter.cpp
    src/cameras/replay.cpp
    src/cameras/ring.cpp
    src/cameras/v4l2.cpp
    src/cameras/v4l2_controls.cpp
    src/cameras/v4l2_device.cpp
    src/cameras/v4l2_setup.cpp)
  target_link_libraries(beadloop_drivers PUBLIC beadloop::movies PRIVATE beadloop::clients Boost::headers PkgConfig::ARAVIS)
endif()
