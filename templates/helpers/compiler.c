//: MG_ALIGNED
#if defined(__GNUC__)
#define MG_ALIGNED __attribute__((aligned(4)))
#else
#define MG_ALIGNED /* only the assembly needs it */
#endif

//: MG_NOINLINE
/* Layers reuse the arena under different types, so the compiler must not reason across them. */
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 8
#define MG_NOINLINE __attribute__((noipa))
#elif defined(__GNUC__)
#define MG_NOINLINE __attribute__((noinline))
#else
#define MG_NOINLINE
#endif

//: MG_INLINE
#if defined(__GNUC__)
#define MG_INLINE static inline __attribute__((always_inline, unused))
#else
#define MG_INLINE static inline
#endif

//: MG_SHARED
/* A helper that all layers call, in place of a copy in each. */
#if defined(__GNUC__)
#define MG_SHARED MG_CODE static __attribute__((noinline, unused))
#else
#define MG_SHARED MG_CODE static
#endif

//: MG_BARRIER
/* Keeps a loop from becoming a call of memcpy, which makes unaligned accesses whatever the flags. */
#if defined(__GNUC__) || defined(__clang__)
#define MG_BARRIER() __asm__ volatile("" ::: "memory")
#else
#define MG_BARRIER() ((void)0)
#endif

//: MG_AT
#define MG_AT(type, base, offset) ((type *)(uintptr_t)((base) + (offset)))

//: MG_ASM
/* Define MCUGEN_PORTABLE=1 to use the plain C twin of every tuned loop. */
#if defined(__GNUC__) && defined(__thumb__) && defined(__ARMEL__) && !(defined(MCUGEN_PORTABLE) && MCUGEN_PORTABLE + 0)
#define MG_ASM 1
#if defined(__clang__)
#pragma clang diagnostic ignored "-Woverlength-strings"
#endif
#else
#define MG_ASM 0
#endif

//: MG_ASM_THUMB2
#if MG_ASM && defined(__thumb2__)
#define MG_ASM_THUMB2 1
#else
#define MG_ASM_THUMB2 0
#endif

//: MG_ASM_DSP
#if MG_ASM_THUMB2 && defined(__ARM_FEATURE_DSP) && __ARM_FEATURE_DSP
#define MG_ASM_DSP 1
#else
#define MG_ASM_DSP 0
#endif

//: MG_UNROLL
#if defined(__GNUC__) && (__GNUC__ >= 8 || defined(__clang__)) && defined(__thumb__) && !defined(__OPTIMIZE_SIZE__)
#define MG_UNROLL _Pragma("GCC unroll 4")
#else
#define MG_UNROLL
#endif
