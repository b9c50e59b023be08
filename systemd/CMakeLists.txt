# The units name the programs by their full path, so they are filled in when installing, by which
# time `cmake --install --prefix` or CPack has had its say.
file(GLOB templates CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.in)
if(NOT TARGET tensord-bridge)
  list(FILTER templates EXCLUDE REGEX bridge)
endif()

foreach(template ${templates})
  string(REGEX REPLACE "\\.in$" "" unit ${template})
  install(CODE "
    file(READ ${CMAKE_CURRENT_SOURCE_DIR}/hardening.conf HARDENING)
    file(READ ${CMAKE_CURRENT_SOURCE_DIR}/sandbox.conf SANDBOX)
    get_filename_component(UNIT_BINDIR ${CMAKE_INSTALL_BINDIR} ABSOLUTE
                           BASE_DIR \"\${CMAKE_INSTALL_PREFIX}\")
    get_filename_component(path \"\${CMAKE_INSTALL_PREFIX}/lib/systemd/${unit}\" ABSOLUTE)
    message(STATUS \"Installing: \$ENV{DESTDIR}\${path}\")
    configure_file(${CMAKE_CURRENT_SOURCE_DIR}/${template} \"\$ENV{DESTDIR}\${path}\" @ONLY
                   NO_SOURCE_PERMISSIONS)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${path}\")"
    COMPONENT systemd)
endforeach()

install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME tensord.conf COMPONENT systemd)
install(FILES tmpfiles.conf DESTINATION lib/tmpfiles.d RENAME tensord.conf COMPONENT systemd)
