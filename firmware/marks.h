/* The QEMU plugin in meter/ times what runs between two marks. They are reserved hints, which do nothing on a core. */
#ifndef FIRMWARE_MARKS_H
#define FIRMWARE_MARKS_H

#if defined(__thumb__)
#define METER_START() __asm__ volatile(".inst.n 0xbfe0" : : : "memory")
#define METER_STOP() __asm__ volatile(".inst.n 0xbff0" : : : "memory")
#else
#define METER_START() ((void)0)
#define METER_STOP() ((void)0)
#endif

#endif
