beadloop_library(kernels
  src/arm_tables.cpp
  src/backends.cpp
  src/expression.cpp
  src/formula.cpp
  src/roster.cpp
  src/tables.cpp
  src/tracker.cpp
  src/backends/cpu/cpu_backend.cpp
  src/backends/cpu/cpu_team.cpp
  src/backends/cpu/filter_kernels.cpp
  src/backends/cpu/formula_evaluator.cpp
  src/backends/cpu/fourier.cpp
  src/backends/cpu/frame_filters.cpp
  src/backends/cpu/region_filters.cpp
  src/backends/cpu/worker_pool.cpp
  src/field/field.cpp
  src/field/place_index.cpp
  src/field/shift_search.cpp
  src/filters/error_scale.cpp
  src/filters/filtered_noise.cpp
  src/filters/flat_field.cpp
  src/filters/packed_maps.cpp
  src/filters/plan.cpp
  src/filters/recursion.cpp
  src/backends/gpu/frame_launches.cpp
  src/backends/gpu/group_plan.cpp
  src/backends/gpu/source.cpp
  src/templates/baking.cpp
  src/templates/course.cpp
  src/templates/fit_tables.cpp
  src/templates/guides.cpp
  src/templates/own_images.cpp
  src/templates/planes.cpp
  src/templates/radial_basis.cpp
  src/templates/turning.cpp)
target_link_libraries(beadloop_kernels
  PUBLIC beadloop::core
  PRIVATE Boost::headers Eigen3::Eigen PkgConfig::HIGHWAY PkgConfig::KISSFFT PkgConfig::MUPARSER)

# Calibration learns the tables that the fit reads, and runs that fit on a stack. Nothing else looks inside.
add_library(beadloop_kernels_inside INTERFACE)
target_include_directories(beadloop_kernels_inside INTERFACE src)
target_link_libraries(beadloop_kernels_inside INTERFACE beadloop::kernels Eigen3::Eigen PkgConfig::HIGHWAY)

if(BEADLOOP_OPENCL)
  target_sources(beadloop_kernels PRIVATE
    src/backends/opencl/device.cpp
    src/backends/opencl/frame_filters.cpp
    src/backends/opencl/opencl_backend.cpp
    src/backends/opencl/program.cpp
    src/backends/opencl/results.cpp)
  target_link_libraries(beadloop_kernels PRIVATE PkgConfig::CLFFT PkgConfig::OPENCL)
endif()

# The source of the kernels that are built at run time goes into the program.
beadloop_embed(beadloop_kernels embedded_sources.inc src
  src/dialect/* src/algorithm/*.* src/algorithm/fit/* src/backends/gpu/*.inl src/backends/gpu/*.h src/backends/opencl/*.cl src/backends/cuda/*.cuh src/backends/cuda/kernel.inl src/backends/cuda/arguments.hpp)

# The pixel loops tile a region with vectors of a size known at compile time, and of four lanes or more.
target_compile_definitions(beadloop_kernels PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SCALAR|HWY_EMU128|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_compile_options(beadloop_kernels PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-mssse3>)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Highway's NEON code asks for this, and GCC does not pass the request on to implicit constructors.
  target_compile_options(beadloop_kernels PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-march=armv8-a+crypto>)
endif()
set(pixel_options -ffp-contract=fast)
if(BEADLOOP_QUICK)
  list(APPEND pixel_options -O3 -DHWY_COMPILE_ONLY_STATIC)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    list(APPEND pixel_options -march=native)
  endif()
endif()
set_source_files_properties(src/backends/cpu/cpu_team.cpp src/backends/cpu/filter_kernels.cpp
  PROPERTIES COMPILE_OPTIONS "${pixel_options}")

if(BEADLOOP_HAS_CUDA)
  target_sources(beadloop_kernels PRIVATE
    src/backends/cuda/confinement.cpp
    src/backends/cuda/cuda_backend.cpp
    src/backends/cuda/frame_filters.cpp
    src/backends/cuda/frame_kernels.cu
    src/backends/cuda/gpu_share.cpp
    src/backends/cuda/launch.cu
    src/backends/cuda/runtime_kernel.cpp)
  set_source_files_properties(src/backends/cuda/runtime_kernel.cpp PROPERTIES
    COMPILE_DEFINITIONS BEADLOOP_NVRTC_LIBRARY="libnvrtc.so.${CUDAToolkit_VERSION_MAJOR}")
  # The static runtime opens the driver when first used, so the program starts on a host without one.
  target_link_libraries(beadloop_kernels PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
  target_compile_options(beadloop_kernels PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:--use_fast_math -lineinfo --threads=0 $<$<BOOL:${BEADLOOP_WERROR}>:-Werror=all-warnings>>)
else()
  target_sources(beadloop_kernels PRIVATE src/backends/cuda/no_cuda.cpp)
endif()
