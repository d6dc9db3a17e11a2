// What compiled code calls.

#pragma once
#include "host.h"
#include <stdatomic.h>
#include <stddef.h>

// The buffer is aligned to 64 bytes. `bytes` is at least 1 and less than 2^62.
void *allocate(size_t bytes, int site) SYMBOL(allocate);
void release(void *buffer) SYMBOL(release);
// The buffer belongs to the host, and is aligned only to its elements.
void *allocate_result(int64_t number, size_t bytes, int site) SYMBOL(allocate_result);

// Runs the tasks from `first` up to `end`.
typedef void Tasks(void *captures, int64_t first, int64_t end);
void parallel(Tasks *tasks, void *captures, int64_t count, bool is_uneven) SYMBOL(parallel);

_Noreturn void fail(int site, const char *format, ...) SYMBOL(fail);
_Noreturn void exit_program(int site, int64_t code) SYMBOL(exit);

// Stands in for `printf`.
int print(const char *format, ...) SYMBOL(print);
// Takes what `print` returned, so that a program stops when nothing reads its output.
void check_printed(int count) SYMBOL(check_printed);

// The address below which no frame of a recursive function may start.
uintptr_t stack_limit(void) SYMBOL(stack_limit);

// While this is not zero, some call may have to stop, and long loops call `attend`.
extern atomic_int attention SYMBOL(attention);
// Returns only if this call is to go on.
void attend(void) SYMBOL(attend);
