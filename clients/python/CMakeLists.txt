find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
option(TENSORD_PYTHON "Build the Python package" ${Python_FOUND})
if(NOT TENSORD_PYTHON)
  return()
endif()
if(NOT Python_FOUND)
  message(FATAL_ERROR "The Python package needs Python 3.11 or later, with its headers. "
                      "On Debian or Ubuntu:\n  sudo apt-get install python3-dev\n")
endif()

# With BUILD/python on Python's path, the package imports as an installed one would.
set(package ${PROJECT_BINARY_DIR}/python/tensord)
file(MAKE_DIRECTORY ${package}/bin)
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tensord tensord/*.py
     tensord/*.pyi tensord/py.typed tensord/*/__init__.py)
list(TRANSFORM entries REPLACE "/__init__\\.py$" "")
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tensord/${entry} ${package}/${entry} SYMBOLIC)
endforeach()
foreach(program tensord tensorctl)
  file(CREATE_LINK ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${program} ${package}/bin/${program} SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(tensord-python MODULE ${sources})
target_compile_definitions(tensord-python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(tensord-python PRIVATE td_client Python::Module)
# Only PyInit__native is exported, so calls are direct and a libtensord beside it cannot interpose.
target_link_options(tensord-python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(tensord-python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                                                LIBRARY_OUTPUT_DIRECTORY ${package})
