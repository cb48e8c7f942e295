# If the variable MCUGEN_FLAGS_FROM names a target, the library is compiled with that target's flags.
function(_mcugen_take_flags library)
    if(NOT MCUGEN_FLAGS_FROM)
        return()
    endif()
    foreach(property COMPILE_OPTIONS COMPILE_DEFINITIONS INCLUDE_DIRECTORIES)
        set_property(TARGET ${library} APPEND PROPERTY ${property}
            "$<TARGET_PROPERTY:${MCUGEN_FLAGS_FROM},${property}>"
            "$<TARGET_PROPERTY:${MCUGEN_FLAGS_FROM},INTERFACE_${property}>")
    endforeach()
    target_compile_options(${library} PRIVATE "SHELL:$<TARGET_GENEX_EVAL:${MCUGEN_FLAGS_FROM},$<TARGET_PROPERTY:${MCUGEN_FLAGS_FROM},COMPILE_FLAGS>>")
endfunction()
