# What is done with files and arrays. The bindings need this, and none of the cameras' libraries.
beadloop_library(engine
  src/analysing/analysing.cpp
  src/analysing/measuring.cpp
  src/analysing/plots.cpp
  src/analysing/sample_store.cpp
  src/analysing/stretches.cpp
  src/analysing/tables.cpp
  src/calibrating.cpp
  src/exporting.cpp
  src/filtering.cpp
  src/finding.cpp
  src/output.cpp
  src/scene_calibration.cpp
  src/scorecard.cpp
  src/simulating.cpp
  src/sources.cpp
  src/summaries.cpp
  src/table_files.cpp
  src/trace_source.cpp
  src/tracking.cpp
  src/warnings.cpp)
target_link_libraries(beadloop_engine
  PUBLIC beadloop::analysis beadloop::calibration beadloop::formats beadloop::movies
  PRIVATE Boost::headers Eigen3::Eigen)

if(BEADLOOP_PROGRAM)
  beadloop_library(live
    src/live/channels.cpp
    src/live/data_folder.cpp
    src/live/experiment.cpp
    src/live/experiment_calibration.cpp
    src/live/feed.cpp
    src/live/grabbing.cpp
    src/live/history.cpp
    src/live/instrument_ports.cpp
    src/live/keeper.cpp
    src/live/live_stack.cpp
    src/live/matching.cpp
    src/live/monitor.cpp
    src/live/motion_meter.cpp
    src/live/recorder.cpp
    src/live/run_state.cpp
    src/live/saved_run.cpp
    src/live/serving.cpp
    src/live/session.cpp
    src/live/state_store.cpp
    src/live/tether_kinds.cpp
    src/live/text_listener.cpp
    src/live/timeline.cpp
    src/rig/axis.cpp
    src/rig/protocol.cpp
    src/rig/protocol_runner.cpp
    src/rig/regulator.cpp
    src/rig/rig.cpp
    src/rig/sweep.cpp)
  target_link_libraries(beadloop_live
    PUBLIC beadloop::drivers beadloop::engine beadloop::rt nlohmann_json::nlohmann_json
    PRIVATE Boost::headers)
endif()
