# Finds ggml for the GPU back end. Set ggml_ROOT if it lies outside the usual prefixes.
set(SAKER_GPU AUTO CACHE STRING "Build the GPU back end: ON, OFF, or AUTO for where ggml is found")

if(SAKER_GPU STREQUAL AUTO)
  find_package(ggml CONFIG QUIET)
elseif(SAKER_GPU)
  find_package(ggml CONFIG REQUIRED)
endif()
if(NOT ggml_FOUND)
  return()
endif()

find_path(SAKER_GGML_HEADERS ggml.h HINTS ${GGML_INCLUDE_DIR} REQUIRED)
file(READ ${SAKER_GGML_HEADERS}/ggml.h header)
if(NOT header MATCHES "ggml_set_rows" OR NOT header MATCHES "ggml_glu_split")
  set(fault "The ggml in ${SAKER_GGML_HEADERS} is older than July 2025")
  if(NOT SAKER_GPU STREQUAL AUTO)
    message(FATAL_ERROR "${fault}; update it, or configure with -DSAKER_GPU=OFF")
  endif()
  message(WARNING "${fault}, so the GPU back end is left out")
  return()
endif()

# Its kernel for the delta rule came in 0.9.8, and got an eighth argument in 0.15.
set(delta_rule_arguments 0)
if(header MATCHES "ggml_gated_delta_net\\(([^)]*)\\);")
  string(REGEX MATCHALL "[^,]+" arguments "${CMAKE_MATCH_1}")
  list(LENGTH arguments delta_rule_arguments)
endif()

# Release 1.0 has only this way to ask for a precision.
string(FIND "${header}" "ggml_prec_set_acc(" place)
set(has_prec_set_acc $<NOT:$<EQUAL:${place},-1>>)

# Where its back ends lie if they are modules. Unless it says otherwise, that is with the programs.
set(modules "${GGML_BACKEND_DIR}")
if(NOT modules)
  get_filename_component(modules ${SAKER_GGML_HEADERS}/../bin ABSOLUTE)
endif()

add_library(saker_ggml INTERFACE IMPORTED)
target_include_directories(saker_ggml INTERFACE ${SAKER_GGML_HEADERS})
target_link_libraries(saker_ggml INTERFACE ggml::ggml ggml::ggml-base)
set(SAKER_GGML_DEFINITIONS SK_HAS_GGML SK_GGML_MODULES="${modules}"
                           SK_GGML_DELTA_RULE_ARGUMENTS=${delta_rule_arguments}
                           SK_GGML_HAS_PREC_SET_ACC=${has_prec_set_acc})
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
