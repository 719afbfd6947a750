add_executable(receive-example receive.c)
target_link_libraries(receive-example PRIVATE beadloop::clients)
add_executable(ring-producer ring_producer.c)
target_link_libraries(ring-producer PRIVATE beadloop::clients m)
