beadloop_library(formats src/atomic_file.cpp src/calibration_file.cpp src/calibration_report.cpp src/csv.cpp src/hdf5_file.cpp src/lists.cpp src/peer_tables.cpp src/trace.cpp)
target_include_directories(beadloop_formats SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})
target_link_libraries(beadloop_formats PUBLIC beadloop::core PRIVATE Boost::headers PNG::PNG ${HDF5_LIBRARIES})
