add_subdirectory(unit)
add_subdirectory(durability)
add_subdirectory(core)
add_subdirectory(clients/c)
add_subdirectory(clients/cpp)
add_subdirectory(fuzz)
add_subdirectory(bench)

# Without binfmt, a foreign program cannot be run by its name. So a script takes that name.
if(CMAKE_CROSSCOMPILING_EMULATOR)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
  foreach(target tensord-daemon tensorctl)
    set_target_properties(${target} PROPERTIES SUFFIX .${CMAKE_SYSTEM_PROCESSOR})
    file(GENERATE OUTPUT $<TARGET_FILE_DIR:${target}>/$<TARGET_FILE_BASE_NAME:${target}>
         CONTENT "#!/bin/sh\nexec '${emulator}' -0 \"$0\" '$<TARGET_FILE:${target}>' \"$@\"\n"
         FILE_PERMISSIONS OWNER_READ OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  endforeach()
endif()
