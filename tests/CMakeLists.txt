find_package(GTest REQUIRED)
include(Tests)
# Files that a unity build makes are linted by the rules beside them.
configure_file(.clang-tidy .clang-tidy COPYONLY)

# It is always optimised, since the linker would take its copies of Eigen's functions for the product's too.
add_library(beadloop_reference STATIC reference/filters.cpp reference/fit.cpp reference/methods.cpp)
target_include_directories(beadloop_reference PUBLIC .)
target_link_libraries(beadloop_reference PUBLIC beadloop::core Eigen3::Eigen)
target_compile_options(beadloop_reference PRIVATE -O1)

add_library(beadloop_test_support STATIC
  campaign/accidents.cpp
  campaign/viewing.cpp
  fuzz/parsers.cpp
  support/fake_usb_camera.cpp
  support/fake_v4l2.cpp
  support/files.cpp
  support/network.cpp
  support/platforms.cpp
  support/rig.cpp)
target_link_libraries(beadloop_test_support
  PUBLIC beadloop::host GTest::gmock GTest::gtest_main beadloop_reference PkgConfig::HIGHWAY ZLIB::ZLIB)
pkg_check_modules(LIBUSB REQUIRED libusb-1.0)
target_include_directories(beadloop_test_support SYSTEM PRIVATE ${LIBUSB_INCLUDE_DIRS})
target_include_directories(beadloop_test_support PRIVATE ${PROJECT_SOURCE_DIR}/drivers/src)
target_compile_options(beadloop_test_support PRIVATE ${BEADLOOP_LIGHTLY})
target_compile_definitions(beadloop_test_support PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(beadloop-tests
  analysis/fits_test.cpp
  analysis/force_test.cpp
  bindings/c_api_test.cpp
  calibration/calibrate_test.cpp
  calibration/find_test.cpp
  calibration/neighbours_test.cpp
  campaign/campaign_test.cpp
  clients/datagram_test.cpp
  core/address_test.cpp
  core/physical_test.cpp
  core/setting_test.cpp
  drivers/axes_test.cpp
  drivers/cameras_test.cpp
  drivers/frame_numbering_test.cpp
  drivers/genicam_test.cpp
  drivers/image_files_test.cpp
  drivers/pixel_codes_test.cpp
  drivers/ring_test.cpp
  drivers/simulator_test.cpp
  drivers/v4l2_test.cpp
  engine/analysing_test.cpp
  engine/axis_test.cpp
  engine/experiment_test.cpp
  engine/live_stack_test.cpp
  engine/output_test.cpp
  engine/resuming_test.cpp
  engine/rig_test.cpp
  engine/scene_calibration_test.cpp
  engine/scorecard_test.cpp
  engine/tether_kinds_test.cpp
  firmware-host/bad_input_test.cpp
  firmware-host/check_test.cpp
  firmware-host/closed_loop_test.cpp
  firmware-host/commands_test.cpp
  firmware-host/control_test.cpp
  firmware-host/filter_commands_test.cpp
  firmware-host/import_test.cpp
  firmware-host/live_cameras_test.cpp
  firmware-host/opencl_test.cpp
  firmware-host/real_data_test.cpp
  firmware-host/recording_test.cpp
  formats/damage_test.cpp
  formats/formats_test.cpp
  formats/plot_test.cpp
  fuzz/parsers_test.cpp
  kernels/changes_test.cpp
  kernels/conformance_test.cpp
  kernels/cuda_test.cpp
  kernels/faults_test.cpp
  kernels/field_test.cpp
  kernels/filtered_tracking_test.cpp
  kernels/filters_test.cpp
  kernels/fit_test.cpp
  kernels/following_test.cpp
  kernels/formula_test.cpp
  kernels/methods_test.cpp
  kernels/pools_test.cpp
  kernels/real_beads_test.cpp
  kernels/trust_test.cpp
  kernels/turning_test.cpp
  rt/loop_test.cpp
  rt/properties_test.cpp
  rt/realtime_test.cpp
  rt/udp_test.cpp
  sim/instrument_test.cpp
  sim/real_looking_test.cpp
  sim/scene_test.cpp)
target_link_libraries(beadloop-tests PRIVATE beadloop_test_support beadloop::analysis beadloop_c_api nlohmann_json::nlohmann_json PNG::PNG PkgConfig::OPENCL PkgConfig::TURBOJPEG TIFF::TIFF)
target_include_directories(beadloop-tests SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})
target_link_libraries(beadloop-tests PRIVATE ${HDF5_LIBRARIES})
target_compile_options(beadloop-tests PRIVATE -O0)
target_include_directories(beadloop-tests PRIVATE ${PROJECT_SOURCE_DIR}/kernels/src)
target_compile_definitions(beadloop-tests PRIVATE XRT_RULES="$<TARGET_FILE:beadloop_xrt_rules>")
add_dependencies(beadloop-tests beadloop beadloop_xrt_rules focus-lock receive-example ring-from-device ring-producer)
beadloop_register(googletest googletest ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:beadloop-tests>)

# scripts/setup.sh makes their environment. Python cannot load a sanitized library, but can drive such a program.
set(python_build ${PROJECT_BINARY_DIR})
if(BEADLOOP_SANITIZED)
  set(python_build ${PROJECT_SOURCE_DIR}/build)
endif()
beadloop_register(python pytest env PYTHONPATH=${python_build}/python BEADLOOP=$<TARGET_FILE:beadloop>
  ${PROJECT_SOURCE_DIR}/build/venv-tools/bin/pytest -q)

add_library(beadloop_faults MODULE support/faults.c)
target_link_libraries(beadloop_faults PRIVATE PkgConfig::OPENCL Threads::Threads ${CMAKE_DL_LIBS})

add_library(beadloop_xrt_rules MODULE support/xrt_rules.c)
target_link_libraries(beadloop_xrt_rules PRIVATE PkgConfig::OPENCL ${CMAKE_DL_LIBS})

add_library(beadloop_fuzzer OBJECT fuzz/fuzzer.cpp)
target_link_libraries(beadloop_fuzzer PUBLIC beadloop_test_support)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(beadloop-fuzzer)
  target_link_libraries(beadloop-fuzzer PRIVATE beadloop_fuzzer -fsanitize=fuzzer)
endif()

# Only the cross-build links this. Here it is compiled, so that it is linted.
add_library(beadloop_no_opencl OBJECT neon/no_opencl.cpp)
target_include_directories(beadloop_no_opencl PRIVATE ${PROJECT_SOURCE_DIR}/kernels/src)
target_link_libraries(beadloop_no_opencl PRIVATE beadloop::kernels)

# Oclgrind plays a GPU and watches every access. It exits with 0 whatever it finds, so its output decides.
# It cannot run an intrinsic that inlining leaves behind.
find_program(OCLGRIND oclgrind)
if(OCLGRIND AND NOT BEADLOOP_SANITIZED AND NOT CMAKE_CROSSCOMPILING)
  set(watched ${OCLGRIND} --data-races --check-api --build-options -fno-inline $<TARGET_FILE:beadloop-tests>)
  set(fit Conformance.FitUnderDebris/opencl)
  add_test(NAME Oclgrind.OneFit COMMAND ${watched} --gtest_filter=${fit})
  add_test(NAME Oclgrind.TheRest COMMAND ${watched} --gtest_filter=Conformance.*/opencl-${fit})
  set_tests_properties(Oclgrind.OneFit Oclgrind.TheRest PROPERTIES LABELS oclgrind COST 1000
    FAIL_REGULAR_EXPRESSION "Invalid |data race|divergence|Oclgrind - |OCLGRIND FATAL|SKIPPED")
  set_property(TEST Oclgrind.TheRest APPEND PROPERTY LABELS extended)
endif()

# This one replaces malloc, so it is a program of its own, and cannot run under a sanitizer that does too.
if(NOT BEADLOOP_SANITIZED AND NOT CMAKE_CROSSCOMPILING)
  add_executable(beadloop-allocation-tests rt/allocation_test.cpp)
  target_link_libraries(beadloop-allocation-tests PRIVATE beadloop_test_support)
  beadloop_register(allocation googletest $<TARGET_FILE:beadloop-allocation-tests>)
endif()
