beadloop_library(analysis src/allan.cpp src/force.cpp src/rotation_curve.cpp src/spectrum.cpp)
target_link_libraries(beadloop_analysis PUBLIC beadloop::core PRIVATE Boost::headers Eigen3::Eigen)
