if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF) # so that -std is always passed, which clang-tidy needs
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE> TD_VERSION="${PROJECT_VERSION}")
# Fused multiply-adds would make the portable and vector kernels round differently.
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wvla -ffp-contract=off
                    -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections)

if(TENSORD_WERROR)
  add_compile_options(-Werror)
endif()

if(TENSORD_FUZZ)
  set(TENSORD_SANITIZE address,undefined,fuzzer-no-link)
  add_compile_options(-O1)
endif()

if(TENSORD_SANITIZE)
  add_compile_options(-fsanitize=${TENSORD_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TENSORD_SANITIZE})
  add_compile_definitions(TD_SANITIZED)
endif()
