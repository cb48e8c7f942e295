cmake_minimum_required(VERSION 3.18)
project(reader LANGUAGES C)

find_program(MCUGEN mcugen REQUIRED)
execute_process(COMMAND "${MCUGEN}" cmake-module OUTPUT_VARIABLE module OUTPUT_STRIP_TRAILING_WHITESPACE)
include("${module}")

mcugen_add_model(redraw MODEL ../digits/redraw.tflite TARGET cortex-m4)
mcugen_add_model(digits MODEL ../digits/digits.tflite TARGET cortex-m4 SELFTEST)

add_executable(reader.elf main.c startup.c)
target_link_libraries(reader.elf PRIVATE mcugen_redraw mcugen_digits)
target_link_options(reader.elf PRIVATE "-T${CMAKE_CURRENT_SOURCE_DIR}/link.ld"
                    -nostartfiles --specs=nano.specs --specs=rdimon.specs -Wl,--gc-sections)
