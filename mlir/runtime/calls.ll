; Entering and leaving compiled code.
;
; build.rs joins these files into one module and compiles it: with hosted.ll into toyc itself, for the
; JIT, and with standalone.ll for each target. They assume only 64-bit Linux. What is `hidden` is for
; programs and hosts to call; src/backend/precompiled.rs lists the former.

; One call from the host. `Call` in src/runtime/call.rs has the same layout.
%Call = type {
  i32,        ; 0 ending: 0 returned, 1 failed, 2 exited, 3 could not write
  i32,        ; 1 site: an index into the module's `toy.sites`
  i32,        ; 2 code: the exit code, or errno
  i32,        ; 3 threads, or 0 while not yet decided
  i32,        ; 4 whether it printed
  [1024 x i8] ; 5 message
}

; One thread's part in a call.
%Guard = type {
  [64 x i64], ; 0 jmp_buf
  ptr,        ; 1 call
  i64,        ; 2 worker: 0 outside parallel loops, else the thread's number plus one
  ptr,        ; 3 memory pool, or null
  ptr         ; 4 the function that gives the pool back
}

; What lasts as long as a thread.
%Thread = type {
  ptr,        ; 0 the innermost guard
  i64         ; 1 stack limit, or 0 while not yet known
}

@rt.thread = internal thread_local global %Thread zeroinitializer

@stdout = external global ptr

declare i32 @_setjmp(ptr) returns_twice nounwind
declare void @_longjmp(ptr, i32) noreturn nounwind
declare i32 @vsnprintf(ptr, i64, ptr, ptr) nounwind
declare i32 @fflush(ptr) nounwind
declare ptr @__errno_location() nounwind

define internal ptr @rt.this_thread() uwtable {
  %thread = call ptr @llvm.threadlocal.address.p0(ptr @rt.thread)
  ret ptr %thread
}

define internal ptr @rt.current_guard() uwtable {
  %thread = call ptr @rt.this_thread()
  %guard = load ptr, ptr %thread
  ret ptr %guard
}

define internal ptr @rt.current_call() uwtable {
  %guard = call ptr @rt.current_guard()
  %call.field = getelementptr %Guard, ptr %guard, i32 0, i32 1
  %call = load ptr, ptr %call.field
  ret ptr %call
}

; Runs `body(data)`, and returns even if the body stops early.
define internal void @rt.guarded(ptr %call, i64 %worker, ptr %body, ptr %data) noinline uwtable {
start:
  %guard = alloca %Guard, align 16
  %call.field = getelementptr %Guard, ptr %guard, i32 0, i32 1
  store ptr %call, ptr %call.field
  %worker.field = getelementptr %Guard, ptr %guard, i32 0, i32 2
  store i64 %worker, ptr %worker.field
  %pool.field = getelementptr %Guard, ptr %guard, i32 0, i32 3
  store ptr null, ptr %pool.field
  %thread = call ptr @rt.this_thread()
  %outer = load ptr, ptr %thread
  store ptr %guard, ptr %thread
  %jumped = call i32 @_setjmp(ptr %guard)
  %first.time = icmp eq i32 %jumped, 0
  br i1 %first.time, label %run, label %leave
run:
  call void %body(ptr %data)
  br label %leave
leave:
  store ptr %outer, ptr %thread
  %pool = load volatile ptr, ptr %pool.field
  %no.pool = icmp eq ptr %pool, null
  br i1 %no.pool, label %done, label %give.back
give.back:
  %give.back.field = getelementptr %Guard, ptr %guard, i32 0, i32 4
  %give.back.pool = load volatile ptr, ptr %give.back.field
  call void %give.back.pool(ptr %pool, i64 %worker)
  br label %done
done:
  ret void
}

; Runs `entry(leaves)`. `leaves` holds one pointer for each leaf of its parameters and results.
define hidden void @rt.run(ptr %call, ptr %entry, ptr %leaves, i32 %threads) noinline uwtable {
start:
  store i32 0, ptr %call
  %threads.field = getelementptr %Call, ptr %call, i32 0, i32 3
  store i32 %threads, ptr %threads.field
  %printed.field = getelementptr %Call, ptr %call, i32 0, i32 4
  store i32 0, ptr %printed.field
  call void @rt.guarded(ptr %call, i64 0, ptr %entry, ptr %leaves)
  %printed = load i32, ptr %printed.field
  %silent = icmp eq i32 %printed, 0
  br i1 %silent, label %done, label %flush
flush:
  %stream = load ptr, ptr @stdout
  %status = call i32 @fflush(ptr %stream)
  %flushed = icmp eq i32 %status, 0
  br i1 %flushed, label %done, label %unwritten
unwritten:
  %errno.address = call ptr @__errno_location()
  %errno = load i32, ptr %errno.address
  call i1 @rt.record_ending(ptr %call, i32 3, i32 0, i32 %errno)
  br label %done
done:
  ret void
}

; Whether this was the call's first ending. Later ones, from other threads, are dropped.
define internal i1 @rt.record_ending(ptr %call, i32 %ending, i32 %site, i32 %code) uwtable {
start:
  %exchange = cmpxchg ptr %call, i32 0, i32 %ending monotonic monotonic
  %is.first = extractvalue { i32, i1 } %exchange, 1
  br i1 %is.first, label %record, label %done
record:
  %site.field = getelementptr %Call, ptr %call, i32 0, i32 1
  store i32 %site, ptr %site.field
  %code.field = getelementptr %Call, ptr %call, i32 0, i32 2
  store i32 %code, ptr %code.field
  br label %done
done:
  ret i1 %is.first
}

define internal void @rt.unwind() noreturn uwtable {
  %guard = call ptr @rt.current_guard()
  call void @_longjmp(ptr %guard, i32 1)
  unreachable
}

define hidden void @rt.fail(i32 %site, ptr %format, ...) cold noinline noreturn uwtable {
start:
  %values = alloca [4 x i64], align 16 ; room for any target's va_list
  %call = call ptr @rt.current_call()
  %is.first = call i1 @rt.record_ending(ptr %call, i32 1, i32 %site, i32 1)
  br i1 %is.first, label %describe, label %leave
describe:
  %message = getelementptr %Call, ptr %call, i32 0, i32 5
  call void @llvm.va_start.p0(ptr %values)
  call i32 @vsnprintf(ptr %message, i64 1024, ptr %format, ptr %values)
  call void @llvm.va_end.p0(ptr %values)
  br label %leave
leave:
  call void @rt.unwind()
  unreachable
}

define hidden void @rt.exit(i32 %site, i64 %code) cold noreturn uwtable {
  %low.bits = trunc i64 %code to i8
  %status = zext i8 %low.bits to i32
  %call = call ptr @rt.current_call()
  call i1 @rt.record_ending(ptr %call, i32 2, i32 %site, i32 %status)
  call void @rt.unwind()
  unreachable
}

; Takes what `printf` returned, so that a program stops when nothing reads its output.
define hidden void @rt.check_printed(i32 %count) uwtable {
start:
  %call = call ptr @rt.current_call()
  %printed.field = getelementptr %Call, ptr %call, i32 0, i32 4
  store i32 1, ptr %printed.field
  %failed = icmp slt i32 %count, 0
  br i1 %failed, label %stop, label %done
stop:
  %errno.address = call ptr @__errno_location()
  %errno = load i32, ptr %errno.address
  call i1 @rt.record_ending(ptr %call, i32 3, i32 0, i32 %errno)
  call void @rt.unwind()
  unreachable
done:
  ret void
}
