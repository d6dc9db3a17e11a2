// Stops recursion before the stack overflows. This file alone is linked into a program before that is
// optimised, because the checks must be inlined.

#include "program.h"

#define INLINED __attribute__((always_inline))

INLINED uintptr_t descend(uintptr_t limit, int site) SYMBOL(descend);
INLINED size_t hold(size_t room, size_t bytes, int site) SYMBOL(hold);

// Unlike the stack pointer, this is constant in a frame, so repeated checks merge into one.
void *address_of_return_address(void) __asm__("llvm.addressofreturnaddress.p0");

static const char TOO_DEEP[] = "the recursion is too deep";

// Checks the limit that functions on a call cycle pass down, and gives the callee's. That one is higher,
// so that runaway recursion still ends when the optimiser has turned it into a loop.
uintptr_t descend(uintptr_t limit, int site) {
  if ((uintptr_t)address_of_return_address() < limit)
    fail(site, TOO_DEEP);
  return limit + 8;
}

// Takes the buffers that a call holds from the room that its recursion has left.
size_t hold(size_t room, size_t bytes, int site) {
  if (room < bytes)
    fail(site, TOO_DEEP);
  return room - bytes;
}
