# mcugen_add_model(<name> MODEL <file> TARGET <processor> [SELFTEST] [OPTIONS <flag>...])
#
# Adds the static library mcugen_<name>, whose C is generated again when the model, the options or mcugen change.
# The variable MCUGEN names the program, and MCUGEN_FLAGS_FROM a target whose compiler flags the library takes.
include_guard(GLOBAL)
find_program(MCUGEN mcugen REQUIRED)
include("${CMAKE_CURRENT_LIST_DIR}/flags.cmake")

function(mcugen_add_model name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "SELFTEST" "MODEL;TARGET" "OPTIONS")
    if(NOT DEFINED arg_MODEL OR NOT DEFINED arg_TARGET OR DEFINED arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "Write mcugen_add_model(<name> MODEL <file> TARGET <processor> [SELFTEST] [OPTIONS <flag>...])")
    endif()
    get_filename_component(model "${arg_MODEL}" ABSOLUTE)
    set(folder "${CMAKE_CURRENT_BINARY_DIR}/mcugen_${name}")
    set(files "${folder}/${name}.c" "${folder}/${name}.h")
    if(arg_SELFTEST)
        list(APPEND files "${folder}/selftest/${name}_selftest.c" "${folder}/selftest/${name}_selftest.h")
        list(APPEND arg_OPTIONS --selftest)
    endif()

    add_custom_command(
        OUTPUT ${files}
        COMMAND "${MCUGEN}" build "${model}" --target "${arg_TARGET}" --name "${name}" -o "${folder}" ${arg_OPTIONS}
        DEPENDS "${model}" "${MCUGEN}"
        COMMENT "Generating C for the model ${name}"
        VERBATIM)
    add_library(mcugen_${name} STATIC ${files})
    target_include_directories(mcugen_${name} PUBLIC "${folder}")
    _mcugen_take_flags(mcugen_${name})
    # Whether the model has float operators is not known yet. If it has none, nothing is taken from libm.
    if(UNIX OR CMAKE_C_COMPILER_ID STREQUAL "GNU")
        target_link_libraries(mcugen_${name} PUBLIC m)
    endif()
endfunction()
