; What only libraries and executables need.

; The text on either side of a message. The compiler makes a table of them from `toy.sites`.
%Site = type { ptr, ptr }

@rt.openmp = internal constant [5 x ptr] [
  ptr @GOMP_parallel, ptr @omp_get_thread_num, ptr @omp_get_num_threads, ptr @omp_get_num_procs,
  ptr @omp_pause_resource_all
]

; Weak, so that objects and libraries in one program share the text that `toy_last_error` gives.
@toy_last_error_text = weak thread_local global [2048 x i8] zeroinitializer

@rt.failed_format = internal constant [7 x i8] c"%s%s%s\00"
@rt.exited_format = internal constant [32 x i8] c"%sthe program called exit(%d)%s\00"
@rt.unwritten_format = internal constant [45 x i8] c"error: cannot write the program's output: %s\00"
@rt.line_format = internal constant [4 x i8] c"%s\0A\00"

@stderr = external global ptr

declare i32 @snprintf(ptr, i64, ptr, ...) nounwind
declare i32 @fprintf(ptr, ptr, ...) nounwind
declare ptr @strerror(i32) nounwind
declare i32 @getrlimit(i32, ptr) nounwind
declare i32 @setrlimit(i32, ptr) nounwind
declare void @GOMP_parallel(ptr, ptr, i32, i32) nounwind
declare i32 @omp_get_thread_num() nounwind
declare i32 @omp_get_num_threads() nounwind
declare i32 @omp_get_num_procs() nounwind
declare i32 @omp_pause_resource_all(i32) nounwind

define weak ptr @toy_last_error() uwtable {
  %text = call ptr @llvm.threadlocal.address.p0(ptr @toy_last_error_text)
  ret ptr %text
}

; The body of the exported C function.
define hidden i32 @rt.run_for_library(ptr %entry, ptr %leaves, ptr %sites) uwtable {
start:
  %call = alloca %Call, align 64
  call void @rt.run(ptr %call, ptr %entry, ptr %leaves, i32 0)
  %ending = load i32, ptr %call
  %returned = icmp eq i32 %ending, 0
  br i1 %returned, label %done, label %describe
describe:
  call ptr @rt.describe_ending(ptr %call, ptr %sites)
  br label %done
done:
  ret i32 %ending
}

; The body of an executable's `main`.
define hidden i32 @rt.run_for_executable(ptr %entry, ptr %leaves, ptr %sites) uwtable {
start:
  %call = alloca %Call, align 64
  call void @rt.enlarge_stack()
  call void @rt.run(ptr %call, ptr %entry, ptr %leaves, i32 0)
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
  %text = call ptr @rt.describe_ending(ptr %call, ptr %sites)
  %stream = load ptr, ptr @stderr
  call i32 (ptr, ptr, ...) @fprintf(ptr %stream, ptr @rt.line_format, ptr %text)
  ret i32 1
}

; Linux leaves at least 128 MiB free below the main thread's stack, so it may grow to 120.
define internal void @rt.enlarge_stack() uwtable {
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
define internal ptr @rt.describe_ending(ptr %call, ptr %sites) cold noinline uwtable {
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
  %before.field = getelementptr %Site, ptr %sites, i32 %site, i32 0
  %before = load ptr, ptr %before.field
  %after.field = getelementptr %Site, ptr %sites, i32 %site, i32 1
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
