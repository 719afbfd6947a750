cmake_minimum_required(VERSION 3.16)
project(track-frames LANGUAGES C)

if(NOT TARGET beadloop::beadloop)
  find_package(beadloop REQUIRED)
endif()
add_executable(track-frames track_frames.c)
target_link_libraries(track-frames PRIVATE beadloop::beadloop m)
