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
#if defined(__GNUC__) || defined(__clang__)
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

//: MG_ASM_UNALIGNED
#if defined(__ARM_FEATURE_UNALIGNED) && __ARM_FEATURE_UNALIGNED
#define MG_ASM_UNALIGNED 1
#else
#define MG_ASM_UNALIGNED 0
#endif

//: MG_ROUTINE MG_SLOT MG_LOCALS MG_OPERANDS MG_FRAME_POINTER MG_ENTER MG_LEAVE
/* A routine uses r7 and a few slots on the stack. GCC can provide both, so its stack usage and debug information are
 * true. clang cannot, so there the statement makes the room itself. */
#if MG_ASM && !defined(__clang__)
#define MG_ROUTINE MG_CODE MG_NOINLINE static __attribute__((optimize("omit-frame-pointer")))
#define MG_SLOT(name, offset) "%[" #name "]"
#define MG_LOCALS(...) uint32_t __VA_ARGS__;
#define MG_OPERANDS(...) , __VA_ARGS__
#define MG_FRAME_POINTER "r7",
#define MG_ENTER(size)
#define MG_LEAVE(size)
#else
#define MG_ROUTINE MG_CODE MG_NOINLINE static
#define MG_SLOT(name, offset) "[sp, #" #offset "]"
#define MG_LOCALS(...)
#define MG_OPERANDS(...)
#define MG_FRAME_POINTER
#define MG_ENTER(size) "push {r7}\nsub sp, #" #size "\n"
#define MG_LEAVE(size) "add sp, #" #size "\npop {r7}\n"
#endif

//: MG_DATA MG_BEGIN_DATA MG_END_DATA
/* Constants are declared before the code and defined after it, which C++ spells otherwise. */
#ifdef __cplusplus
#define MG_DATA extern const
#define MG_BEGIN_DATA namespace {
#define MG_END_DATA }
#else
#define MG_DATA static const
#define MG_BEGIN_DATA
#define MG_END_DATA
#endif
