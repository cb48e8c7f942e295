/* The boards differ only in where memory lies, which the linker's --defsym gives. */
ENTRY(reset_handler)
SECTIONS {
    .vectors vectors_base : { KEEP(*(.vectors)) }
    .text rom_base : { *(.text .text.*) *(.rodata .rodata.*) }
    .ARM.exidx : { *(.ARM.exidx*) *(.ARM.extab*) }
    data_image = ALIGN(8);
    .data ram_base : AT(data_image) { data_begin = .; *(.data .data.*) . = ALIGN(4); data_limit = .; }
    .bss (NOLOAD) : AT(ADDR(.bss)) { *(.bss .bss.*) *(COMMON) . = ALIGN(8); bss_limit = .; end = .; }
    stack_limit = ram_base + ram_size;
}
