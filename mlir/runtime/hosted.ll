; What the JIT's host, src/runtime/host.rs, supplies in place of standalone.ll.

declare ptr @rt.this_thread() nounwind
declare void @rt.prepare_threads() nounwind
