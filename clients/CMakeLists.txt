add_library(beadloop_clients INTERFACE)
add_library(beadloop::clients ALIAS beadloop_clients)
target_include_directories(beadloop_clients INTERFACE c)
