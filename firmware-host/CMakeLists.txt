beadloop_library(host
  src/console.cpp
  src/inspection.cpp
  src/live_run.cpp
  src/stopping.cpp
  src/bench/filters.cpp
  src/bench/tracking.cpp
  src/config/config.cpp
  src/config/protocol_file.cpp
  src/http/http_server.cpp
  src/http/page.cpp
  src/http/rig_routes.cpp
  src/http/rig_views.cpp
  src/http/routes.cpp
  src/http/tracking_routes.cpp
  src/http/views.cpp)
target_link_libraries(beadloop_host PUBLIC beadloop::live PRIVATE Boost::headers tomlplusplus::tomlplusplus)
beadloop_embed(beadloop_host page_files.inc page page/* ${DYGRAPHS_DIR}/dygraph.min.js ${DYGRAPHS_DIR}/dygraph.min.css)
beadloop_embed(beadloop_host shipped_protocols.inc page ${PROJECT_SOURCE_DIR}/examples/protocols/*.toml)
set_source_files_properties(src/http/http_server.cpp PROPERTIES COMPILE_OPTIONS ${BEADLOOP_LIGHTLY})

beadloop_library(cli
  src/cli/analyses.cpp
  src/cli/bench.cpp
  src/cli/bound.cpp
  src/cli/calibrate.cpp
  src/cli/check.cpp
  src/cli/cli.cpp
  src/cli/declarations.cpp
  src/cli/demo.cpp
  src/cli/devices.cpp
  src/cli/export.cpp
  src/cli/filter.cpp
  src/cli/find.cpp
  src/cli/flags.cpp
  src/cli/flatfield.cpp
  src/cli/grab.cpp
  src/cli/import.cpp
  src/cli/kernel.cpp
  src/cli/listen.cpp
  src/cli/run.cpp
  src/cli/serve.cpp
  src/cli/simulate.cpp
  src/cli/track.cpp)
target_link_libraries(beadloop_cli PRIVATE beadloop::host CLI11::CLI11)
# CLI11 is slow to compile, so it is read once.
set_target_properties(beadloop_cli PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(beadloop_cli PRIVATE ${BEADLOOP_LIGHTLY})

add_executable(beadloop src/main.cpp)
target_link_libraries(beadloop PRIVATE beadloop::cli)
