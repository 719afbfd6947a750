# The manual as a site, which a run serves from share/beadloop/manual beside its own bin folder.
find_program(MKDOCS mkdocs HINTS ${PROJECT_SOURCE_DIR}/build/venv-manual/bin NO_DEFAULT_PATH)
if(MKDOCS)
  set(site ${PROJECT_BINARY_DIR}/share/beadloop/manual)
  file(GLOB_RECURSE pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/*)
  file(GLOB linked ${PROJECT_SOURCE_DIR}/examples/*.* ${PROJECT_SOURCE_DIR}/examples/protocols/* ${PROJECT_SOURCE_DIR}/clients/c/*)
  # Being strict makes a broken link an error.
  add_custom_command(OUTPUT ${site}/index.html
    COMMAND ${MKDOCS} build --config-file ${CMAKE_CURRENT_SOURCE_DIR}/mkdocs.yml --site-dir ${site}
            $<IF:$<BOOL:${BEADLOOP_WERROR}>,--strict,--quiet>
    DEPENDS ${pages} ${linked} mkdocs.yml hooks.py)
  add_custom_target(manual DEPENDS ${site}/index.html)
  add_dependencies(beadloop manual)
else()
  message(WARNING "The live page will have no manual, since scripts/setup.sh has not installed MkDocs")
endif()

if(BEADLOOP_TESTS)
  add_executable(beadloop-declarations declarations.cpp)
  target_link_libraries(beadloop-declarations PRIVATE beadloop::cli beadloop::host)
  target_compile_options(beadloop-declarations PRIVATE -O0)
endif()
