beadloop_library(kernels
  src/backends.cpp
  src/find.cpp
  src/tables.cpp
  src/calibrate/axial_fit.cpp
  src/calibrate/bead_model.cpp
  src/calibrate/calibrate.cpp
  src/calibrate/radial_fit.cpp
  src/cpu/cpu_backend.cpp
  src/cpu/cpu_team.cpp
  src/cpu/worker_pool.cpp)
target_link_libraries(beadloop_kernels PUBLIC beadloop::core PRIVATE Boost::headers Eigen3::Eigen PkgConfig::HIGHWAY)

# The pixel loops tile a region with vectors of a size known at compile time, and of four lanes or more.
target_compile_definitions(beadloop_kernels PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SCALAR|HWY_EMU128|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(beadloop_kernels PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-mssse3>)
endif()
set_source_files_properties(src/cpu/cpu_team.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

if(BEADLOOP_HAS_CUDA)
  target_sources(beadloop_kernels PRIVATE src/cuda/cuda_backend.cpp src/cuda/launch.cu)
  # The static runtime opens the driver when first used, so the program starts on a host without one.
  target_link_libraries(beadloop_kernels PRIVATE CUDA::cudart_static)
  target_compile_options(beadloop_kernels PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:--use_fast_math -lineinfo $<$<BOOL:${BEADLOOP_WERROR}>:-Werror=all-warnings>>)
else()
  target_sources(beadloop_kernels PRIVATE src/cuda/no_cuda.cpp)
endif()
