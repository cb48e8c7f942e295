/* The boards differ only in where memory lies, which the linker's --defsym gives. */
ENTRY(reset_handler)
SECTIONS {
    .vectors vectors_base : { KEEP(*(.vectors)) }
    .text rom_base : { *(.text .text.*) *(.rodata .rodata.* .srodata .srodata.*) }
    .ARM.extab : { *(.ARM.extab*) }
    .ARM.exidx : { __exidx_start = .; *(.ARM.exidx*) __exidx_end = .; }
    data_image = ALIGN(8);
    .data ram_base : AT(data_image) { data_begin = .; *(.data .data.* .sdata .sdata.*) . = ALIGN(4); data_limit = .; }
    .bss data_limit (NOLOAD) : AT(ADDR(.bss)) { *(.bss .bss.* .sbss .sbss.*) *(COMMON) . = ALIGN(8); }
    .tbss (NOLOAD) : { *(.tbss .tbss.*) } /* picolibc keeps errno for each thread */
    thread_data = ADDR(.tbss);
    bss_limit = ALIGN(thread_data + SIZEOF(.tbss), 8);
    end = bss_limit;
    stack_limit = ram_base + ram_size;
}
ASSERT(!DEFINED(rom_size) || data_image + SIZEOF(.data) <= rom_base + (DEFINED(rom_size) ? rom_size : 0),
       "the model does not fit the flash of the QEMU board")
ASSERT(bss_limit + 0x11000 <= stack_limit, "the model does not fit the RAM of the QEMU board")
