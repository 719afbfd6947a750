add_library(beadloop_datagram INTERFACE)
add_library(beadloop::datagram ALIAS beadloop_datagram)
target_include_directories(beadloop_datagram INTERFACE c)
