// Entering compiled code, and the ways to leave it early.

#include "call.h"
#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// The terms of `attention`: a flag, and a count of the calls whose threads have yet to leave.
enum { STOP_ASKED = 1, CALL_ENDING = 2 };

// Every long loop reads it, so it shares its cache line with nothing that is often written.
_Alignas(CACHE_LINE) atomic_int attention;

// The process whose calls `attention` counts.
static _Atomic pid_t counted_process;

_Thread_local Part *current_part;

// A forked child has none of the threads that would have lowered the count again.
static void forget_parents_calls(void) {
  int count = attention & ~STOP_ASKED;
  pid_t counted = counted_process;
  if (count && counted != getpid() && atomic_compare_exchange_strong(&counted_process, &counted, getpid()))
    attention -= count;
}

// Whether this was the call's first ending. Later ones, from other threads, are dropped.
static bool end_call(Call *call, Ending ending, int site, int code) {
  if (atomic_exchange(&call->has_ended, true))
    return false;
  call->outcome->ending = ending;
  call->outcome->site = site;
  call->outcome->code = code;
  counted_process = getpid();
  attention += CALL_ENDING;
  return true;
}

void run(const Request *request, Outcome *outcome) {
  Call call = {.request = request, .outcome = outcome};
  forget_parents_calls();
  outcome->ending = RETURNED;
  outcome->site = outcome->code = 0;
  take_part(&call, CALLER, request->entry, request->leaves);
  if (call.has_printed && fflush(stdout) != 0)
    end_call(&call, UNWRITTEN, 0, errno);
  if (call.has_ended)
    attention -= CALL_ENDING;
}

void take_part(Call *call, int worker, Action *action, void *data) {
  Part part = {.call = call, .worker = worker};
  // A C function that the program calls may call Toy again.
  Part *outer = current_part;
  current_part = &part;
  attempt(action, data);
  current_part = outer;
  if (part.arena)
    part.return_arena(&part);
}

void attempt(Action *action, void *data) {
  Part *part = current_part;
  jmp_buf here, *outer = part->escape;
  part->escape = &here;
  if (_setjmp(here) == 0)
    action(data);
  part->escape = outer;
}

void abandon(void) { _longjmp(*current_part->escape, 1); }

void fail(int site, const char *format, ...) {
  Call *call = current_part->call;
  if (end_call(call, FAILED, site, 1)) {
    va_list values;
    va_start(values, format);
    vsnprintf(call->outcome->message, sizeof call->outcome->message, format, values);
    va_end(values);
  }
  abandon();
}

void exit_program(int site, int64_t code) {
  end_call(current_part->call, EXITED, site, (uint8_t)code);
  abandon();
}

void *allocate_result(int64_t number, size_t bytes, int site) {
  Allocator results = current_part->call->request->results;
  void *buffer = results.allocate(results.owner, number, bytes);
  if (!buffer)
    fail(site, "out of memory: cannot allocate %zu bytes", bytes);
  return buffer;
}

static int print_to_output(Call *call, const char *format, va_list values) {
  Output output = call->request->output;
  if (!output.write) {
    call->has_printed = true;
    return vprintf(format, values);
  }
  char *text;
  int count = vasprintf(&text, format, values);
  if (count < 0)
    return count;
  bool is_written = output.write(output.sink, text, count);
  free(text);
  return is_written ? count : -1;
}

int print(const char *format, ...) {
  // The host's locale may have a decimal comma. Asking for this one allocates nothing.
  locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), hosts = uselocale(plain);
  va_list values;
  va_start(values, format);
  int count = print_to_output(current_part->call, format, values);
  va_end(values);
  uselocale(hosts);
  freelocale(plain);
  return count;
}

void check_printed(int count) {
  if (count < 0) {
    end_call(current_part->call, UNWRITTEN, 0, errno);
    abandon();
  }
}

void ask_to_stop(void) { attention |= STOP_ASKED; }

bool was_asked_to_stop(void) {
  return (attention & STOP_ASKED) && (atomic_fetch_and(&attention, ~STOP_ASKED) & STOP_ASKED);
}

void consult_host(Call *call) {
  if (call->request->should_stop && !call->has_ended && was_asked_to_stop() && call->request->should_stop())
    end_call(call, INTERRUPTED, 0, 0);
}

void attend(void) {
  Call *call = current_part->call;
  if (current_part->worker == CALLER)
    consult_host(call);
  if (call->has_ended)
    abandon();
}
