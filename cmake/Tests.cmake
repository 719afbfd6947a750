# Has CTest ask tests/register.py for tests and their labels, each time that it runs.
#   beadloop_register(NAME googletest|pytest COMMAND...)
function(beadloop_register name kind)
  cmake_path(SET script NORMALIZE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../tests/register.py)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/${name}.ctest)
  list(JOIN ARGN "]=] [=[" words)
  file(GENERATE OUTPUT ${file} CONTENT "
execute_process(COMMAND python3 [=[${script}]=] ${kind} [=[${words}]=]
  OUTPUT_VARIABLE commands COMMAND_ERROR_IS_FATAL ANY)
cmake_language(EVAL CODE \"\${commands}\")\n")
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${file})
endfunction()
