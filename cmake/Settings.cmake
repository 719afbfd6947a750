# Compiler settings, and the function that turns a folder into a library.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(flags -Wall -Wextra -Wpedantic -Wshadow -Wfloat-conversion -Wno-missing-field-initializers -fno-math-errno)
if(BEADLOOP_WERROR)
  list(APPEND flags -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${flags}>")

# Each library exposes only its own include/ folder, so using a library that is not linked fails to compile.
function(beadloop_library name)
  add_library(beadloop_${name} STATIC ${ARGN})
  add_library(beadloop::${name} ALIAS beadloop_${name})
  target_include_directories(beadloop_${name} PUBLIC include PRIVATE src)
endfunction()
