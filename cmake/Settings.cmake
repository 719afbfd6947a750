# Compiler settings, and the function that turns a folder into a library.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
foreach(language C CXX CUDA)
  set(CMAKE_${language}_VISIBILITY_PRESET hidden)
endforeach()
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(flags -Wall -Wextra -Wpedantic -Wshadow -Wfloat-conversion -Wno-missing-field-initializers -Wno-psabi -fno-math-errno)
if(BEADLOOP_WERROR)
  list(APPEND flags -Werror)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${flags}>")

# For code that is slow to optimise, and that nothing waits on.
set(BEADLOOP_LIGHTLY -O1)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(BEADLOOP_SANITIZED ON)
  set(BEADLOOP_LIGHTLY -O0)
endif()
if(BEADLOOP_QUICK)
  set(BEADLOOP_LIGHTLY -O0)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O1>)
  # g++ then collects no garbage until it has used a gigabyte.
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=1000000>)
endif()

# Each library exposes only its own include/ folder, so using a library that is not linked fails to compile.
function(beadloop_library name)
  add_library(beadloop_${name} STATIC ${ARGN})
  add_library(beadloop::${name} ALIAS beadloop_${name})
  target_include_directories(beadloop_${name} PUBLIC include PRIVATE src)
  # Under a sanitizer, only the numerical code is worth the time that optimising takes.
  if(BEADLOOP_SANITIZED AND name MATCHES "kernels|calibration|sim|analysis")
    target_compile_options(beadloop_${name} PRIVATE -O1)
  endif()
endfunction()

# Lets a target include `output`, which Embed.cmake makes of the files that match the patterns.
function(beadloop_embed target output folder)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  list(JOIN files "," names)
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/${folder} -DFILES=${names} -DOUTPUT=${output}
            -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Embed.cmake
    DEPENDS ${files} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/Embed.cmake)
  # As one of the target's sources, it could not be made until all that the target links was built.
  cmake_path(GET output STEM name)
  add_custom_target(${name} DEPENDS ${output})
  add_dependencies(${target} ${name})
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
