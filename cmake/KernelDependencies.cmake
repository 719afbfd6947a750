# What core/, sim/ and kernels/ need. scripts/setup.sh lists the Debian packages.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
pkg_check_modules(HIGHWAY REQUIRED IMPORTED_TARGET libhwy>=1.0)
pkg_check_modules(KISSFFT REQUIRED IMPORTED_TARGET kissfft-float)
pkg_check_modules(MUPARSER REQUIRED IMPORTED_TARGET muparser)

if(BEADLOOP_OPENCL)
  pkg_check_modules(CLFFT REQUIRED IMPORTED_TARGET clFFT)
  pkg_check_modules(OPENCL REQUIRED IMPORTED_TARGET OpenCL)
endif()

set(BEADLOOP_HAS_CUDA OFF)
if(BEADLOOP_CUDA)
  # NVIDIA's installers and JetPack leave nvcc off the PATH.
  find_program(BEADLOOP_NVCC nvcc HINTS ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
  if(BEADLOOP_NVCC AND NOT CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_COMPILER ${BEADLOOP_NVCC})
  endif()
  if(CMAKE_CUDA_COMPILER)
    # Machine code for Orin and Hopper; the driver compiles the PTX for every other GPU since Turing.
    set(CMAKE_CUDA_ARCHITECTURES "75-virtual;87-real;90-real" CACHE STRING "GPUs to build for")
    set(CMAKE_CUDA_STANDARD 17)
    enable_language(CUDA)
    find_package(CUDAToolkit REQUIRED)
    set(BEADLOOP_HAS_CUDA ON)
  endif()
endif()
message(STATUS "CUDA back end: ${BEADLOOP_HAS_CUDA}")
