add_library(beadloop_clients INTERFACE)
add_library(beadloop::clients ALIAS beadloop_clients)
set_target_properties(beadloop_clients PROPERTIES EXPORT_NAME clients)
target_include_directories(beadloop_clients INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/c>)
