# The layout of Fujitsu's oneDNN, with what it asks of a build: XED and the translator built
# beforehand inside the tree, a compiler named FCC, and SSL2 on LD_LIBRARY_PATH.
# The host's oneDNN 2 supplies the API.
cmake_minimum_required(VERSION 3.5)
project(oneDNN C CXX)
include(CheckFunctionExists)
include(GNUInstallDirs)

if(NOT CMAKE_CXX_COMPILER MATCHES "/FCC$" OR NOT CMAKE_C_COMPILER MATCHES "/fcc$")
    message(FATAL_ERROR "The fork knows Fujitsu's compiler by its file name")
endif()

set(translator src/cpu/aarch64/xbyak_translator_aarch64)
set(kit ${translator}/translator/third_party/build_xed_aarch64/kits/xed)
find_library(XED xed PATHS ${kit}/lib NO_DEFAULT_PATH REQUIRED)
find_library(TRANSLATOR xbyak_translator_aarch64 PATHS ${translator}/lib NO_DEFAULT_PATH REQUIRED)

if(WITH_BLAS STREQUAL ssl2)
    find_library(BLAS_fjlapackexsve_LIBRARY fjlapackexsve PATHS ENV LD_LIBRARY_PATH)
    set(CMAKE_REQUIRED_LIBRARIES -SSL2 --linkfortran ${BLAS_fjlapackexsve_LIBRARY})
    check_function_exists(sgemm_ BLAS_fjlapackexsve_WORKS)
endif()

add_library(dnnl_jit ${DNNL_LIBRARY_TYPE} src/jit.cpp)
target_link_libraries(dnnl_jit ${TRANSLATOR} ${XED} ${CMAKE_REQUIRED_LIBRARIES})

find_library(HOST_DNNL dnnl REQUIRED)
file(WRITE ${PROJECT_BINARY_DIR}/libdnnl.so "INPUT(libdnnl_jit.so ${HOST_DNNL})\n")
file(WRITE ${PROJECT_BINARY_DIR}/dnnl_config.h "#include <oneapi/dnnl/dnnl_config.h>\n")
install(TARGETS dnnl_jit)
install(FILES ${PROJECT_BINARY_DIR}/libdnnl.so TYPE LIB)
install(FILES ${PROJECT_BINARY_DIR}/dnnl_config.h TYPE INCLUDE)
