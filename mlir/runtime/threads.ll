; Parallel loops, on the OpenMP entry points that both GCC's and LLVM's runtimes provide.

%Loop = type {
  ptr,        ; 0 void run(ptr captures, i64 first, i64 end), which runs a range of tasks
  ptr,        ; 1 captures
  i64,        ; 2 the number of tasks
  ptr,        ; 3 for uneven tasks, the counter of those handed out; else null
  ptr         ; 4 call
}

@rt.threads_variable = internal constant [16 x i8] c"TOY_NUM_THREADS\00"
@rt.openmp_name = internal constant [13 x i8] c"libgomp.so.1\00"
@rt.cores = internal global i32 0
@rt.threads_prepared = internal global i32 0

declare ptr @getenv(ptr) nounwind
declare i32 @atoi(ptr) nounwind
declare i32 @pthread_atfork(ptr, ptr, ptr) nounwind
declare ptr @dlopen(ptr, i32) nounwind

; `rt.openmp` holds 0 GOMP_parallel, 1 omp_get_thread_num, 2 omp_get_num_threads, 3 omp_get_num_procs
; and 4 omp_pause_resource_all.
define internal ptr @rt.openmp_function(i64 %number) uwtable {
  %slot = getelementptr ptr, ptr @rt.openmp, i64 %number
  %function = load ptr, ptr %slot
  ret ptr %function
}

define hidden void @rt.parallel(ptr %run, ptr %captures, i64 %tasks, i1 %uneven) uwtable {
start:
  %loop = alloca %Loop, align 64
  %counter = alloca [8 x i64], align 64 ; a cache line to itself
  %guard = call ptr @rt.current_guard()
  %call.field = getelementptr %Guard, ptr %guard, i32 0, i32 1
  %call = load ptr, ptr %call.field
  %worker.field = getelementptr %Guard, ptr %guard, i32 0, i32 2
  %worker = load i64, ptr %worker.field
  %is.outermost = icmp eq i64 %worker, 0
  %has.several = icmp sgt i64 %tasks, 1
  %may.split = and i1 %is.outermost, %has.several
  br i1 %may.split, label %count, label %serial
count:
  call void @rt.prepare_threads()
  %threads = call i32 @rt.thread_count(ptr %call)
  %has.threads = icmp sgt i32 %threads, 1
  br i1 %has.threads, label %split, label %serial
serial:
  call void %run(ptr %captures, i64 0, i64 %tasks)
  ret void
split:
  store ptr %run, ptr %loop
  %captures.field = getelementptr %Loop, ptr %loop, i32 0, i32 1
  store ptr %captures, ptr %captures.field
  %tasks.field = getelementptr %Loop, ptr %loop, i32 0, i32 2
  store i64 %tasks, ptr %tasks.field
  store i64 0, ptr %counter
  %counter.or.null = select i1 %uneven, ptr %counter, ptr null
  %counter.field = getelementptr %Loop, ptr %loop, i32 0, i32 3
  store ptr %counter.or.null, ptr %counter.field
  %loop.call.field = getelementptr %Loop, ptr %loop, i32 0, i32 4
  store ptr %call, ptr %loop.call.field
  ; Even for few tasks the team keeps its size, because resizing it ends and starts threads.
  %run.team = call ptr @rt.openmp_function(i64 0)
  call void %run.team(ptr @rt.work, ptr %loop, i32 %threads, i32 0)
  %ending = load i32, ptr %call
  %all.returned = icmp eq i32 %ending, 0
  br i1 %all.returned, label %done, label %stop
stop:
  call void @rt.unwind()
  unreachable
done:
  ret void
}

; Decided once for each call: by the host, else by the environment, else by the cores available.
define internal i32 @rt.thread_count(ptr %call) uwtable {
start:
  %threads.field = getelementptr %Call, ptr %call, i32 0, i32 3
  %decided = load i32, ptr %threads.field
  %is.decided = icmp sgt i32 %decided, 0
  br i1 %is.decided, label %done, label %ask.environment
ask.environment:
  %text = call ptr @getenv(ptr @rt.threads_variable)
  %is.unset = icmp eq ptr %text, null
  br i1 %is.unset, label %recall.cores, label %read.number
read.number:
  %asked = call i32 @atoi(ptr %text)
  %is.valid = icmp sgt i32 %asked, 0
  br i1 %is.valid, label %done, label %recall.cores
recall.cores:
  %recalled = load atomic i32, ptr @rt.cores monotonic, align 4
  %is.known = icmp sgt i32 %recalled, 0
  br i1 %is.known, label %done, label %count.cores
count.cores:
  %get.cores = call ptr @rt.openmp_function(i64 3)
  %cores = call i32 %get.cores()
  store atomic i32 %cores, ptr @rt.cores monotonic, align 4
  br label %done
done:
  %wanted = phi i32 [ %decided, %start ], [ %asked, %read.number ], [ %recalled, %recall.cores ], [ %cores, %count.cores ]
  ; OpenMP ends the process if it cannot start a thread.
  %threads = call i32 @llvm.smin.i32(i32 %wanted, i32 512)
  store i32 %threads, ptr %threads.field
  ret i32 %threads
}

define internal void @rt.work(ptr %loop) uwtable {
  %call.field = getelementptr %Loop, ptr %loop, i32 0, i32 4
  %call = load ptr, ptr %call.field
  %get.number = call ptr @rt.openmp_function(i64 1)
  %number = call i32 %get.number()
  %wide.number = zext i32 %number to i64
  %worker = add i64 %wide.number, 1
  call void @rt.guarded(ptr %call, i64 %worker, ptr @rt.run_share, ptr %loop)
  ret void
}

define internal void @rt.run_share(ptr %loop) uwtable {
start:
  %run = load ptr, ptr %loop
  %captures.field = getelementptr %Loop, ptr %loop, i32 0, i32 1
  %captures = load ptr, ptr %captures.field
  %tasks.field = getelementptr %Loop, ptr %loop, i32 0, i32 2
  %tasks = load i64, ptr %tasks.field
  %counter.field = getelementptr %Loop, ptr %loop, i32 0, i32 3
  %counter = load ptr, ptr %counter.field
  %is.even = icmp eq ptr %counter, null
  br i1 %is.even, label %even, label %claim
even:
  ; The same thread gets the same range each time, and so finds its data in its cache.
  %get.number = call ptr @rt.openmp_function(i64 1)
  %number = call i32 %get.number()
  %share = zext i32 %number to i64
  %next.share = add i64 %share, 1
  %get.team = call ptr @rt.openmp_function(i64 2)
  %team = call i32 %get.team()
  %shares = zext i32 %team to i64
  %scaled.first = mul i64 %tasks, %share
  %first = udiv i64 %scaled.first, %shares
  %scaled.end = mul i64 %tasks, %next.share
  %end = udiv i64 %scaled.end, %shares
  call void %run(ptr %captures, i64 %first, i64 %end)
  ret void
claim:
  %task = atomicrmw add ptr %counter, i64 1 monotonic
  %exists = icmp slt i64 %task, %tasks
  br i1 %exists, label %one.task, label %done
one.task:
  %next.task = add i64 %task, 1
  call void %run(ptr %captures, i64 %task, i64 %next.task)
  br label %claim
done:
  ret void
}

define internal void @rt.prepare_threads() uwtable {
start:
  %prepared = load atomic i32, ptr @rt.threads_prepared monotonic, align 4
  %is.prepared = icmp ne i32 %prepared, 0
  br i1 %is.prepared, label %done, label %prepare
prepare:
  store atomic i32 1, ptr @rt.threads_prepared monotonic, align 4
  ; libgomp must never be unloaded: its threads would lose their code, and it would leak.
  call ptr @dlopen(ptr @rt.openmp_name, i32 u0x1005) ; RTLD_NODELETE | RTLD_NOLOAD | RTLD_LAZY
  call i32 @pthread_atfork(ptr @rt.dismiss_threads, ptr null, ptr null)
  br label %done
done:
  ret void
}

; A forked child would wait for ever for threads that only its parent has.
define internal void @rt.dismiss_threads() uwtable {
  %pause = call ptr @rt.openmp_function(i64 4)
  call i32 %pause(i32 1) ; omp_pause_soft
  ret void
}
