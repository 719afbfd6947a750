beadloop_library(rt
  src/histogram.cpp
  src/loop.cpp
  src/patches.cpp
  src/publisher.cpp
  src/realtime.cpp
  src/rehearsal.cpp
  src/snapshot.cpp
  src/tap.cpp
  src/udp.cpp)
target_link_libraries(beadloop_rt PUBLIC beadloop::core beadloop::clients PRIVATE Boost::headers)
