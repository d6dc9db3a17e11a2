// What only the JIT needs.

#include "program.h"

const Export *exports(void) {
  static const Export EXPORTS[] = {
      {"rt.allocate", allocate},
      {"rt.release", release},
      {"rt.allocate_result", allocate_result},
      {"rt.parallel", parallel},
      {"rt.fail", fail},
      {"rt.exit", exit_program},
      {"rt.print", print},
      {"rt.check_printed", check_printed},
      {"rt.stack_limit", stack_limit},
      {"rt.attention", &attention},
      {"rt.attend", attend},
      {NULL, NULL},
  };
  return EXPORTS;
}

// toyc may itself be part of a library that is unloaded.
__attribute__((destructor)) static void unload(void) { end_idle_workers(); }
