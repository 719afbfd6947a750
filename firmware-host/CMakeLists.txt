beadloop_library(host
  src/bench.cpp
  src/bench_filters.cpp
  src/calibration_commands.cpp
  src/camera_commands.cpp
  src/cli.cpp
  src/config.cpp
  src/console.cpp
  src/feed.cpp
  src/file_commands.cpp
  src/filter_commands.cpp
  src/listen.cpp
  src/live_commands.cpp
  src/rig.cpp
  src/session.cpp
  src/simulate.cpp
  src/table_files.cpp)
target_link_libraries(beadloop_host
  PUBLIC beadloop::drivers beadloop::formats beadloop::kernels beadloop::rt
  PRIVATE CLI11::CLI11 tomlplusplus::tomlplusplus)
set_source_files_properties(src/cli.cpp PROPERTIES
  COMPILE_DEFINITIONS BEADLOOP_VERSION="${PROJECT_VERSION}"
  COMPILE_OPTIONS -O1)

add_executable(beadloop src/main.cpp)
target_link_libraries(beadloop PRIVATE beadloop::host)
