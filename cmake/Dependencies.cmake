# Finds the system libraries, or says in one message which are missing and how to get them.
find_package(Threads REQUIRED)
find_package(PkgConfig)

set(modules libdeflate libzstd liblz4 libxxhash libmd jansson zlib)
set(debian_packages libdeflate-dev libzstd-dev liblz4-dev libxxhash-dev libmd-dev libjansson-dev zlib1g-dev)

# These are loaded when Kafka, S3, PostgreSQL or the metrics' server is first used, so the build needs only their headers.
set(headers librdkafka/rdkafka.h curl/curl.h openssl/hmac.h expat.h microhttpd.h libpq-fe.h)
set(header_packages librdkafka-dev libcurl4-openssl-dev libssl-dev libexpat1-dev libmicrohttpd-dev libpq-dev)

if(PKG_CONFIG_FOUND)
  set(missing "")
  foreach(module package IN ZIP_LISTS modules debian_packages)
    pkg_check_modules(PROBE_${module} QUIET ${module})
    if(NOT PROBE_${module}_FOUND)
      list(APPEND missing ${package})
    endif()
  endforeach()
else()
  set(missing pkg-config ${debian_packages})
endif()

foreach(header package IN ZIP_LISTS headers header_packages)
  find_path(INCLUDE_DIR_${package} ${header} PATH_SUFFIXES postgresql pgsql)
  if(INCLUDE_DIR_${package})
    include_directories(SYSTEM ${INCLUDE_DIR_${package}})
  else()
    list(APPEND missing ${package})
  endif()
endforeach()

if(missing)
  list(JOIN missing " " missing)
  list(JOIN modules ", " modules)
  message(FATAL_ERROR
    "parka needs system libraries that are not installed. On Debian or Ubuntu, run:\n"
    "  sudo apt-get install ${missing}\n"
    "Elsewhere, install pkg-config and the development files of libcurl, librdkafka, OpenSSL, expat, "
    "libmicrohttpd, libpq, ${modules}.")
endif()

pkg_check_modules(DEPS REQUIRED IMPORTED_TARGET ${modules})
