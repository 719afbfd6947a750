beadloop_library(formats
  src/atomic_file.cpp
  src/calibration_file.cpp
  src/calibration_report.cpp
  src/chunks.cpp
  src/csv.cpp
  src/exports.cpp
  src/hdf5_file.cpp
  src/lists.cpp
  src/peer_tables.cpp
  src/recording.cpp
  src/setup_json.cpp
  src/trace.cpp
  src/trace_reader.cpp)
target_include_directories(beadloop_formats SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})
target_link_libraries(beadloop_formats
  PUBLIC beadloop::core
  PRIVATE Boost::headers nlohmann_json::nlohmann_json PNG::PNG ZLIB::ZLIB ${HDF5_LIBRARIES})
