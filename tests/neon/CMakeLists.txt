# The CPU kernels and their tests, with nothing else, for scripts/test-neon.
cmake_minimum_required(VERSION 3.22)
project(beadloop-neon LANGUAGES CXX)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
list(APPEND CMAKE_MODULE_PATH ${root}/cmake)
include(Settings)
include(KernelDependencies)
include(Tests)
enable_testing()
find_package(GTest REQUIRED)
# Under emulation, Eigen's vector code is only slower to build.
add_compile_definitions(EIGEN_DONT_VECTORIZE)
foreach(library core kernels calibration sim)
  add_subdirectory(${root}/${library} ${library})
endforeach()

add_executable(neon-tests
  no_opencl.cpp
  ../kernels/conformance_test.cpp
  ../kernels/filters_test.cpp
  ../reference/filters.cpp
  ../reference/fit.cpp
  ../reference/methods.cpp
  ../support/platforms.cpp
  ../support/rig.cpp
  ${root}/drivers/src/simulator.cpp
  ${root}/engine/src/scene_calibration.cpp
  ${root}/engine/src/scorecard.cpp)
target_include_directories(neon-tests PRIVATE .. ${root}/drivers/include ${root}/engine/include ${root}/kernels/src)
target_link_libraries(neon-tests PRIVATE beadloop::calibration beadloop::sim Eigen3::Eigen GTest::gmock GTest::gtest_main PkgConfig::HIGHWAY)
beadloop_register(neon googletest ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:neon-tests>)

# Only the pixel loops are worth the time that full optimisation takes.
set_source_files_properties(${root}/kernels/src/backends/cpu/cpu_team.cpp ${root}/kernels/src/backends/cpu/filter_kernels.cpp
  TARGET_DIRECTORY beadloop_kernels PROPERTIES COMPILE_FLAGS -O3)
