// All that differs between x86-64 and AArch64.

#pragma once
#include <stdint.h>

// A thread's rounding direction, and whether it flushes tiny floats to zero.
typedef uint64_t FloatMode;

#if defined(__x86_64__)

enum { EXCEPTION_FLAGS = 0x3f };

static inline FloatMode float_mode(void) { return __builtin_ia32_stmxcsr() & ~EXCEPTION_FLAGS; }
static inline void set_float_mode(FloatMode mode) { __builtin_ia32_ldmxcsr(mode); }
static inline void spin_hint(void) { __builtin_ia32_pause(); }

#elif defined(__aarch64__)

static inline FloatMode float_mode(void) { return __builtin_arm_rsr64("fpcr"); }
static inline void set_float_mode(FloatMode mode) { __builtin_arm_wsr64("fpcr", mode); }
static inline void spin_hint(void) { __builtin_arm_yield(); }

#endif
