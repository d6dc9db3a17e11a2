; Finds the limit on the stack that descend.ll checks.

declare i64 @pthread_self() nounwind
declare i32 @pthread_getattr_np(i64, ptr) nounwind
declare i32 @pthread_attr_getstack(ptr, ptr, ptr) nounwind
declare i32 @pthread_attr_destroy(ptr) nounwind

define hidden i64 @rt.stack_limit() uwtable {
start:
  %thread = call ptr @rt.this_thread()
  %limit.field = getelementptr %Thread, ptr %thread, i32 0, i32 1
  %recalled = load i64, ptr %limit.field
  %is.unknown = icmp eq i64 %recalled, 0
  br i1 %is.unknown, label %find, label %done
find:
  %found = call i64 @rt.find_stack_limit()
  store i64 %found, ptr %limit.field
  br label %done
done:
  %limit = phi i64 [ %recalled, %start ], [ %found, %find ]
  ret i64 %limit
}

define internal i64 @rt.find_stack_limit() cold uwtable {
start:
  %attributes = alloca [16 x i64]
  %bottom.address = alloca i64
  %size.address = alloca i64
  %self = call i64 @pthread_self()
  %status = call i32 @pthread_getattr_np(i64 %self, ptr %attributes)
  %is.known = icmp eq i32 %status, 0
  br i1 %is.known, label %measure, label %guess
measure:
  call i32 @pthread_attr_getstack(ptr %attributes, ptr %bottom.address, ptr %size.address)
  call i32 @pthread_attr_destroy(ptr %attributes)
  %bottom = load i64, ptr %bottom.address
  %size = load i64, ptr %size.address
  %top = add i64 %bottom, %size
  ; An unlimited stack counts as 1 GiB. A quarter, up to 1 MiB, is left for calls that are not checked.
  %counted = call i64 @llvm.umin.i64(i64 %size, i64 u0x40000000)
  %quarter = lshr i64 %counted, 2
  %spare = call i64 @llvm.umin.i64(i64 %quarter, i64 u0x100000)
  %usable = sub i64 %counted, %spare
  %limit = sub i64 %top, %usable
  ret i64 %limit
guess:
  ; Without /proc the main thread's stack cannot be measured; it is rarely under 1 MiB.
  %here = ptrtoint ptr %attributes to i64
  %guessed = sub i64 %here, u0x80000
  ret i64 %guessed
}
