# What the wheel and `cmake --install` hold. systemd/ installs its own units.

# Installs the man pages and completions that the programs in ARGN have.
function(td_install_manuals share man component)
  install(CODE [[
    set(zsh_directory site-functions)
    if(CMAKE_INSTALL_PREFIX STREQUAL /usr AND EXISTS /etc/debian_version)
      set(zsh_directory vendor-completions)
    endif()]] COMPONENT ${component})
  foreach(program ${ARGN})
    install(FILES docs/man/${program}.1 DESTINATION ${man}/man1 COMPONENT ${component} OPTIONAL)
    install(FILES completion/bash/${program} DESTINATION ${share}/bash-completion/completions
            COMPONENT ${component} OPTIONAL)
    install(FILES completion/zsh/_${program} DESTINATION "${share}/zsh/\${zsh_directory}"
            COMPONENT ${component} OPTIONAL)
  endforeach()
endfunction()

if(SKBUILD)
  # The commands are the programs themselves, with no Python in front. The package keeps its own
  # pair, since it cannot know where an installer puts commands.
  install(TARGETS tensord-python DESTINATION tensord COMPONENT wheel)
  foreach(directory tensord/bin ${SKBUILD_SCRIPTS_DIR})
    install(TARGETS tensord-daemon tensorctl DESTINATION ${directory} COMPONENT wheel)
  endforeach()
  td_install_manuals(${SKBUILD_DATA_DIR}/share ${SKBUILD_DATA_DIR}/share/man wheel tensord tensorctl)
  return()
endif()

install(TARGETS tensord-daemon tensorctl COMPONENT programs)
td_install_manuals(${CMAKE_INSTALL_DATADIR} ${CMAKE_INSTALL_MANDIR} programs tensord tensorctl)
if(TARGET tensord-bridge)
  install(TARGETS tensord-bridge COMPONENT programs)
  td_install_manuals(${CMAKE_INSTALL_DATADIR} ${CMAKE_INSTALL_MANDIR} programs tensord-bridge)
endif()

# Installs a library, for find_package as tensord::NAME and for pkg-config by its file's name. Both
# find the rest relative to themselves, so an installed tree can move.
function(td_install_library target name description)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS ${target} EXPORT tensord COMPONENT libraries
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

  get_target_property(library ${target} OUTPUT_NAME)
  if(NOT library)
    set(library ${target})
  endif()
  file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR}
       ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(cmake/library.pc.in package/${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/package/${library}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT libraries)
endfunction()

td_install_library(tensord-client client "The client of the tensord daemon")
td_install_library(tensord-core core "Tensor buffers inside one process, with no daemon")
file(GLOB header_directories lib/include clients/*/include)
list(TRANSFORM header_directories APPEND /)
install(DIRECTORY ${header_directories} TYPE INCLUDE COMPONENT libraries)

include(CMakePackageConfigHelpers)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/tensord)
write_basic_package_version_file(package/tensordConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT tensord NAMESPACE tensord:: FILE tensordConfig.cmake
        DESTINATION ${package_directory} COMPONENT libraries)
install(FILES ${PROJECT_BINARY_DIR}/package/tensordConfigVersion.cmake
        DESTINATION ${package_directory} COMPONENT libraries)

include(cmake/Deb.cmake)
