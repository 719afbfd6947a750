beadloop_library(analysis
  src/allan.cpp
  src/force.cpp
  src/force_laws.cpp
  src/hopping.cpp
  src/rotation_curve.cpp
  src/sound_part.cpp
  src/spectrum.cpp
  src/steps.cpp
  src/well.cpp
  src/well_fit.cpp)
target_link_libraries(beadloop_analysis PUBLIC beadloop::core PRIVATE Boost::headers Eigen3::Eigen)
