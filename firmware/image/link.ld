/* The code and constants of an image. Whatever else takes memory stays in its own section, where mcugen finds it. */
SECTIONS {
    .image image_base : { *(.text .text.*) *(.rodata .rodata.*) }
    PROVIDE(end = .); /* lets code that wants a heap get as far as that refusal */
    /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) }
}
