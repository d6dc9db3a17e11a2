; What only libraries and executables need. For the JIT, src/runtime/host.rs does the same jobs.

; The text on either side of a message.
%Site = type { ptr, ptr }

; The compiler defines it, from the module's `toy.sites`.
@rt.sites = external constant [0 x %Site]

@rt.thread = thread_local global %Thread zeroinitializer
@rt.threads_prepared = global i32 0
; Weak, so that objects and libraries in one program share the text that `toy_last_error` gives.
@toy_last_error_text = weak thread_local global [2048 x i8] zeroinitializer

@rt.failed_format = constant [7 x i8] c"%s%s%s\00"
@rt.exited_format = constant [32 x i8] c"%sthe program called exit(%d)%s\00"
@rt.unwritten_format = constant [45 x i8] c"error: cannot write the program's output: %s\00"
@rt.line_format = constant [4 x i8] c"%s\0A\00"
@rt.openmp_name = constant [13 x i8] c"libgomp.so.1\00"

@stderr = external global ptr

declare i32 @snprintf(ptr, i64, ptr, ...) nounwind
declare i32 @fprintf(ptr, ptr, ...) nounwind
declare ptr @strerror(i32) nounwind
declare i32 @getrlimit(i32, ptr) nounwind
declare i32 @setrlimit(i32, ptr) nounwind
declare i32 @pthread_atfork(ptr, ptr, ptr) nounwind
declare ptr @dlopen(ptr, i32) nounwind
declare i32 @omp_pause_resource_all(i32) nounwind

define ptr @rt.this_thread() alwaysinline nounwind {
  %thread = call ptr @llvm.threadlocal.address.p0(ptr @rt.thread)
  ret ptr %thread
}

define void @rt.prepare_threads() noinline optnone nounwind {
start:
  %prepared = load atomic i32, ptr @rt.threads_prepared monotonic, align 4
  %is.prepared = icmp ne i32 %prepared, 0
  br i1 %is.prepared, label %done, label %prepare
prepare:
  store atomic i32 1, ptr @rt.threads_prepared monotonic, align 4
  ; OpenMP's threads outlive this library, so its code must too.
  call ptr @dlopen(ptr @rt.openmp_name, i32 u0x1005) ; RTLD_NODELETE | RTLD_NOLOAD | RTLD_LAZY
  call i32 @pthread_atfork(ptr @rt.dismiss_threads, ptr null, ptr null)
  br label %done
done:
  ret void
}

; A forked child would wait for ever for threads that only its parent has.
define void @rt.dismiss_threads() noinline optnone nounwind {
  call i32 @omp_pause_resource_all(i32 1) ; omp_pause_soft
  ret void
}

define weak ptr @toy_last_error() noinline optnone nounwind {
  %text = call ptr @llvm.threadlocal.address.p0(ptr @toy_last_error_text)
  ret ptr %text
}

; The body of the exported C function.
define i32 @rt.run_for_library(ptr %leaves) noinline optnone nounwind {
start:
  %call = alloca %Call, align 64
  call void @rt.run(ptr %call, ptr %leaves, i32 0)
  %ending = load i32, ptr %call
  %returned = icmp eq i32 %ending, 0
  br i1 %returned, label %done, label %describe
describe:
  call ptr @rt.describe_ending(ptr %call)
  br label %done
done:
  ret i32 %ending
}

; The body of an executable's `main`.
define i32 @rt.run_for_executable(ptr %leaves) noinline optnone nounwind {
start:
  %call = alloca %Call, align 64
  call void @rt.enlarge_stack()
  call void @rt.run(ptr %call, ptr %leaves, i32 0)
  %ending = load i32, ptr %call
  switch i32 %ending, label %report [ i32 0, label %returned
                                      i32 2, label %exited ]
returned:
  ret i32 0
exited:
  %code.field = getelementptr %Call, ptr %call, i32 0, i32 2
  %code = load i32, ptr %code.field
  ret i32 %code
report:
  %text = call ptr @rt.describe_ending(ptr %call)
  %stream = load ptr, ptr @stderr
  call i32 (ptr, ptr, ...) @fprintf(ptr %stream, ptr @rt.line_format, ptr %text)
  ret i32 1
}

; Linux leaves at least 128 MiB free below the main thread's stack, so it may grow to 120.
define void @rt.enlarge_stack() alwaysinline nounwind {
  %limits = alloca [2 x i64]
  call i32 @getrlimit(i32 3, ptr %limits) ; RLIMIT_STACK
  %soft = load i64, ptr %limits
  %hard.field = getelementptr i64, ptr %limits, i64 1
  %hard = load i64, ptr %hard.field
  %wanted = call i64 @llvm.umax.i64(i64 %soft, i64 u0x7800000)
  %allowed = call i64 @llvm.umin.i64(i64 %wanted, i64 %hard)
  store i64 %allowed, ptr %limits
  call i32 @setrlimit(i32 3, ptr %limits)
  ret void
}

; Writes the text that `toy_last_error` gives, and returns it.
define ptr @rt.describe_ending(ptr %call) cold noinline optnone nounwind {
start:
  %text = call ptr @llvm.threadlocal.address.p0(ptr @toy_last_error_text)
  %ending = load i32, ptr %call
  %code.field = getelementptr %Call, ptr %call, i32 0, i32 2
  %code = load i32, ptr %code.field
  %is.unwritten = icmp eq i32 %ending, 3
  br i1 %is.unwritten, label %unwritten, label %placed
unwritten:
  %reason = call ptr @strerror(i32 %code)
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %text, i64 2048, ptr @rt.unwritten_format, ptr %reason)
  ret ptr %text
placed:
  %site.field = getelementptr %Call, ptr %call, i32 0, i32 1
  %site = load i32, ptr %site.field
  %before.field = getelementptr %Site, ptr @rt.sites, i32 %site, i32 0
  %before = load ptr, ptr %before.field
  %after.field = getelementptr %Site, ptr @rt.sites, i32 %site, i32 1
  %after = load ptr, ptr %after.field
  %has.exited = icmp eq i32 %ending, 2
  br i1 %has.exited, label %exited, label %failed
exited:
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %text, i64 2048, ptr @rt.exited_format, ptr %before, i32 %code, ptr %after)
  ret ptr %text
failed:
  %message = getelementptr %Call, ptr %call, i32 0, i32 5
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %text, i64 2048, ptr @rt.failed_format, ptr %before, ptr %message, ptr %after)
  ret ptr %text
}
