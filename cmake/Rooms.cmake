# A room is a directory of internal code, built as the static library td_NAME and included as
# "NAME/file.h". Only a room that is linked is on the include path, so includes cannot point the
# wrong way.
function(td_room name directory)
  get_filename_component(directory ${directory} ABSOLUTE)
  set(view ${PROJECT_BINARY_DIR}/rooms/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${directory} ${view}/${name} SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${directory}/*.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  if(sources)
    add_library(td_${name} STATIC ${sources})
    set(scope PUBLIC)
  else()
    add_library(td_${name} INTERFACE)
    set(scope INTERFACE)
  endif()
  target_include_directories(td_${name} ${scope} ${view})
  target_link_libraries(td_${name} ${scope} ${ARGN})
endfunction()
