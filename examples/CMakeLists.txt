add_executable(receive-example receive.c)
target_link_libraries(receive-example PRIVATE beadloop::datagram)
