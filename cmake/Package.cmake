# What `cpack` makes: an archive of a cross build, and a .deb of a native one on Debian.

# Adds a licence text, which is read from the build machine's packages when a package is made.
function(ullm_ship_licence name file)
  install(FILES /usr/share/${file} DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences RENAME ${name}.txt
          COMPONENT notices EXCLUDE_FROM_ALL)
endfunction()

function(ullm_ship_notices)
  file(READ cmake/notices/headers.txt notices)
  ullm_ship_licence(fmt doc/libfmt-dev/copyright)
  ullm_ship_licence(nlohmann-json doc/nlohmann-json3-dev/copyright)
  ullm_ship_licence(protozero doc/libprotozero-dev/copyright)
  ullm_ship_licence(xxhash doc/libxxhash-dev/copyright)
  ullm_ship_licence(unicode doc/unicode-data/copyright)

  if(CMAKE_CXX_COMPILER MATCHES "powerpc(64)?(le)?-linux-gnu-g")
    set(architecture powerpc)
    if(CMAKE_MATCH_2)
      set(architecture ppc64el)
    elseif(CMAKE_MATCH_1)
      set(architecture ppc64)
    endif()
    string(REGEX MATCH "^[0-9]+" gcc_major ${CMAKE_CXX_COMPILER_VERSION})
    set(glibc_package libc6-dev-${architecture}-cross)
    set(gcc_package libstdc++-${gcc_major}-dev-${architecture}-cross)
    execute_process(COMMAND dpkg-query --show "--showformat=  \${Package} \${Version}\n"
                            ${glibc_package} ${gcc_package} OUTPUT_VARIABLE versions ERROR_QUIET)
    file(READ cmake/notices/static.txt static_notices)
    string(APPEND notices "\n${static_notices}\n${versions}")
    ullm_ship_licence(glibc doc/${glibc_package}/copyright)
    ullm_ship_licence(gcc-runtime doc/${gcc_package}/copyright)
    ullm_ship_licence(LGPL-2.1 common-licenses/LGPL-2.1)
    ullm_ship_licence(GPL-3 common-licenses/GPL-3)
  endif()

  # Debian wants this name, and it serves the archives as well.
  file(READ LICENSE licence)
  file(WRITE ${PROJECT_BINARY_DIR}/copyright "${licence}\n${notices}")
  install(FILES ${PROJECT_BINARY_DIR}/copyright TYPE DOC COMPONENT notices EXCLUDE_FROM_ALL)
endfunction()
ullm_ship_notices()

set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} ullm ALL / ${PROJECT_BINARY_DIR} ullm notices /)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_PACKAGE_CONTACT "The ullm authors")
set(CPACK_PACKAGE_CHECKSUM SHA256)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)

if(CMAKE_CROSSCOMPILING)
  set(CPACK_GENERATOR TGZ)
  if(CMAKE_TOOLCHAIN_FILE)
    cmake_path(GET CMAKE_TOOLCHAIN_FILE STEM CPACK_SYSTEM_NAME)
  endif()
else()
  set(CPACK_GENERATOR DEB)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
      "Runs llama2.c, GGUF and Hugging Face models as downloaded, in either byte order.
This package has the programs, the C library and a small sample model.")
endif()

include(CPack)
