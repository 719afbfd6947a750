beadloop_library(sim
  src/dirt.cpp
  src/instrument.cpp
  src/layout.cpp
  src/motion.cpp
  src/optics.cpp
  src/scene.cpp
  src/settings.cpp
  src/shape.cpp
  src/tether.cpp)
target_link_libraries(beadloop_sim PUBLIC beadloop::core PRIVATE Boost::headers Eigen3::Eigen)
