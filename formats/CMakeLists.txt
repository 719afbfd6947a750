beadloop_library(formats
  src/atomic_file.cpp
  src/calibration_file.cpp
  src/calibration_report.cpp
  src/chunks.cpp
  src/csv.cpp
  src/hdf5_file.cpp
  src/hdf5_movie.cpp
  src/hdf5_trace.cpp
  src/lists.cpp
  src/page.cpp
  src/peer_tables.cpp
  src/plot.cpp
  src/recorded_trace.cpp
  src/recording.cpp
  src/result_table.cpp
  src/settings_log.cpp
  src/setup_json.cpp
  src/table_trace.cpp
  src/trace.cpp
  src/trace_reader.cpp
  src/trace_writers.cpp)
target_include_directories(beadloop_formats SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})
target_link_libraries(beadloop_formats
  PUBLIC beadloop::core
  PRIVATE Boost::headers nlohmann_json::nlohmann_json PNG::PNG ZLIB::ZLIB ${HDF5_HL_LIBRARIES} ${HDF5_LIBRARIES})
