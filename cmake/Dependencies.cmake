# Finds the system libraries, or says in one message which are missing and how to get them.
find_package(Threads REQUIRED)
find_package(PkgConfig)

set(modules libdeflate libzstd snappy liblz4 libxxhash jansson zlib)
set(debian_packages libdeflate-dev libzstd-dev libsnappy-dev liblz4-dev libxxhash-dev libjansson-dev zlib1g-dev)

# librdkafka is loaded when Kafka is first read, so the build needs only its header.
find_path(KAFKA_INCLUDE_DIR librdkafka/rdkafka.h)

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

if(KAFKA_INCLUDE_DIR)
  include_directories(SYSTEM ${KAFKA_INCLUDE_DIR})
else()
  list(APPEND missing librdkafka-dev)
endif()

# libcurl is loaded when S3 is first used, so the build needs only its header.
find_path(CURL_INCLUDE_DIR curl/curl.h)
if(CURL_INCLUDE_DIR)
  include_directories(SYSTEM ${CURL_INCLUDE_DIR})
else()
  list(APPEND missing libcurl4-openssl-dev)
endif()

if(missing)
  list(JOIN missing " " missing)
  list(JOIN modules ", " modules)
  message(FATAL_ERROR
    "parka needs system libraries that are not installed. On Debian or Ubuntu, run:\n"
    "  sudo apt-get install ${missing}\n"
    "Elsewhere, install pkg-config and the development files of libcurl, librdkafka, ${modules}.")
endif()

pkg_check_modules(DEPS REQUIRED IMPORTED_TARGET ${modules})
