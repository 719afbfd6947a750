add_library(beadloop_clients INTERFACE)
add_library(beadloop::clients ALIAS beadloop_clients)
set_target_properties(beadloop_clients PROPERTIES EXPORT_NAME clients)
target_include_directories(beadloop_clients INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/c>)

add_library(beadloop_binding OBJECT binding/boundary.cpp binding/c_api.cpp)
target_link_libraries(beadloop_binding PUBLIC beadloop::calibration beadloop::clients beadloop::formats beadloop::movies)
target_compile_definitions(beadloop_binding PRIVATE BEADLOOP_VERSION="${PROJECT_VERSION}")

add_library(beadloop_shared SHARED)
add_library(beadloop::beadloop ALIAS beadloop_shared)
target_link_libraries(beadloop_shared INTERFACE beadloop::clients)
set_target_properties(beadloop_shared PROPERTIES
  OUTPUT_NAME beadloop EXPORT_NAME beadloop VERSION ${PROJECT_VERSION} SOVERSION 0 EXCLUDE_FROM_ALL $<NOT:$<BOOL:${BEADLOOP_PROGRAM}>>)

# The package is put together in the build folder too, for PYTHONPATH.
set(package ${PROJECT_BINARY_DIR}/python/beadloop)
add_library(beadloop_python MODULE binding/python_api.cpp)
set_target_properties(beadloop_python PROPERTIES OUTPUT_NAME native LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/python/beadloop python/beadloop/*.py python/beadloop/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/python/beadloop/${module} ${package}/${module} SYMBOLIC)
endforeach()
if(SKBUILD)
  install(TARGETS beadloop_python LIBRARY DESTINATION beadloop)
endif()

foreach(library beadloop_shared beadloop_python)
  target_link_libraries(${library} PRIVATE beadloop_binding)
  target_link_options(${library} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/binding/exported.map)
endforeach()
