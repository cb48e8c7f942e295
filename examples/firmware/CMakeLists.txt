cmake_minimum_required(VERSION 3.18)
project(examples LANGUAGES C)

find_program(MCUGEN mcugen REQUIRED)
execute_process(COMMAND "${MCUGEN}" cmake-module OUTPUT_VARIABLE module OUTPUT_STRIP_TRAILING_WHITESPACE)
include("${module}")

mcugen_add_model(redraw MODEL ../digits/redraw.tflite TARGET cortex-m4)
mcugen_add_model(digits MODEL ../digits/digits.tflite TARGET cortex-m4 SELFTEST)
mcugen_add_model(front_end MODEL ../whistles/front_end.tflite TARGET cortex-m4)
mcugen_add_model(whistles MODEL ../whistles/whistles.tflite TARGET cortex-m4 OPTIONS --slide 2)
mcugen_add_model(shapes MODEL ../shapes/shapes.tflite TARGET cortex-m4)

function(add_firmware name main)
    add_executable(${name} ${main} startup.c)
    target_link_libraries(${name} PRIVATE ${ARGN})
    target_link_options(${name} PRIVATE "-T${CMAKE_CURRENT_SOURCE_DIR}/link.ld"
                        -nostartfiles --specs=nano.specs --specs=rdimon.specs -Wl,--gc-sections)
endfunction()

add_firmware(reader.elf main.c mcugen_redraw mcugen_digits)
add_firmware(listener.elf ../whistles/main.c mcugen_front_end mcugen_whistles)
add_firmware(finder.elf ../shapes/main.c mcugen_shapes)
