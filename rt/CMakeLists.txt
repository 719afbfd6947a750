beadloop_library(rt src/histogram.cpp src/loop.cpp src/publisher.cpp src/realtime.cpp src/udp.cpp)
target_link_libraries(beadloop_rt PUBLIC beadloop::core beadloop::clients Boost::headers)
