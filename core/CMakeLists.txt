beadloop_library(core
  src/address.cpp
  src/files.cpp
  src/filter.cpp
  src/frame_pool.cpp
  src/huge_pages.cpp
  src/image.cpp
  src/method.cpp
  src/parallel.cpp
  src/references.cpp
  src/regions.cpp
  src/setup.cpp)
target_link_libraries(beadloop_core PUBLIC fmt::fmt Threads::Threads)
target_compile_definitions(beadloop_core PUBLIC BEADLOOP_VERSION="${CMAKE_PROJECT_VERSION}")
