# Finds the system's libraries. Whatever is missing is named in one message.

# Notes a package, under Debian's, conda-forge's and Homebrew's names, unless `found` is true.
macro(stoker_need found debian conda homebrew)
  if(NOT ${found})
    string(APPEND missing_debian " ${debian}")
    string(APPEND missing_conda " ${conda}")
    string(APPEND missing_homebrew " ${homebrew}")
  endif()
endmacro()

macro(stoker_need_module module debian conda homebrew)
  string(MAKE_C_IDENTIFIER "module_${module}" prefix)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${prefix} QUIET ${module})
  endif()
  stoker_need(${prefix}_FOUND ${debian} ${conda} ${homebrew})
  list(APPEND modules ${module})
endmacro()

find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)
stoker_need(PKG_CONFIG_FOUND pkg-config pkg-config pkgconf)
stoker_need_module(libhwy>=1.0.3 libhwy-dev libhwy highway)
stoker_need_module(libjpeg libjpeg-dev libjpeg-turbo jpeg-turbo)
stoker_need_module(libwebp libwebp-dev libwebp-base webp)
list(APPEND modules libwebpdemux)
stoker_need_module(libtiff-4 libtiff-dev libtiff libtiff)
stoker_need_module(libdeflate libdeflate-dev libdeflate libdeflate)
stoker_need_module(libutf8proc libutf8proc-dev libutf8proc utf8proc)
stoker_need_module(libxxhash libxxhash-dev xxhash xxhash)
stoker_need_module(expat libexpat1-dev expat expat)
stoker_need_module(zlib zlib1g-dev zlib zlib)
find_package(Iconv REQUIRED)  # part of the C library on Linux, and of the system on macOS
find_package(fmt QUIET)
stoker_need(fmt_FOUND libfmt-dev fmt fmt)
find_package(nlohmann_json QUIET)
stoker_need(nlohmann_json_FOUND nlohmann-json3-dev nlohmann_json nlohmann-json)
if(STOKER_TESTS)
  find_package(GTest QUIET)
  stoker_need(GTest_FOUND libgtest-dev gtest googletest)
endif()

if(missing_debian)
  message(FATAL_ERROR
    " stoker needs system packages that are missing or too old. Install them and try again:\n"
    "   Debian 12, Ubuntu 24.04 or later:  sudo apt-get install${missing_debian}\n"
    "   conda-forge, without root:         conda install -c conda-forge${missing_conda}\n"
    "   macOS:                             brew install${missing_homebrew}\n")
endif()
pkg_check_modules(libraries REQUIRED QUIET IMPORTED_TARGET ${modules})
