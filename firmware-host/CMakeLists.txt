beadloop_library(host
  src/bench.cpp
  src/bench_filters.cpp
  src/calibration_commands.cpp
  src/camera_commands.cpp
  src/check.cpp
  src/cli.cpp
  src/config.cpp
  src/console.cpp
  src/data_folder.cpp
  src/export.cpp
  src/feed.cpp
  src/file_commands.cpp
  src/filter_commands.cpp
  src/inspection.cpp
  src/listen.cpp
  src/live_commands.cpp
  src/monitor.cpp
  src/recorder.cpp
  src/rig.cpp
  src/scorecard.cpp
  src/session.cpp
  src/simulate.cpp
  src/sources.cpp
  src/stopping.cpp
  src/summaries.cpp
  src/table_files.cpp
  src/text_listener.cpp
  src/trace_commands.cpp
  src/track.cpp
  src/warnings.cpp
  src/control/experiment.cpp
  src/control/history.cpp
  src/control/http_server.cpp
  src/control/live_stack.cpp
  src/control/page.cpp
  src/control/routes.cpp
  src/control/views.cpp)
target_link_libraries(beadloop_host
  PUBLIC beadloop::analysis beadloop::calibration beadloop::drivers beadloop::formats beadloop::rt
  PRIVATE Boost::headers CLI11::CLI11 Eigen3::Eigen nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
target_compile_definitions(beadloop_host PRIVATE BEADLOOP_VERSION="${PROJECT_VERSION}")
beadloop_embed(beadloop_host page_files.inc page page/* ${DYGRAPHS_DIR}/dygraph.min.js ${DYGRAPHS_DIR}/dygraph.min.css)
set_source_files_properties(src/cli.cpp src/control/http_server.cpp PROPERTIES COMPILE_OPTIONS ${BEADLOOP_LIGHTLY})

add_executable(beadloop src/main.cpp)
target_link_libraries(beadloop PRIVATE beadloop::host)
