; Stops recursion before the stack overflows.
;
; Functions on a call cycle pass a limit down, below which no frame may start.

@rt.too_deep = constant [26 x i8] c"the recursion is too deep\00"

declare i64 @pthread_self() nounwind
declare i32 @pthread_getattr_np(i64, ptr) nounwind
declare i32 @pthread_attr_getstack(ptr, ptr, ptr) nounwind
declare i32 @pthread_attr_destroy(ptr) nounwind

; Unlike the stack pointer itself this is constant in a frame, so repeated checks merge into one.
define i64 @rt.frame_address() alwaysinline nounwind {
  %pointer = call ptr @llvm.addressofreturnaddress.p0()
  %address = ptrtoint ptr %pointer to i64
  ret i64 %address
}

; Checks the limit and gives the callee's. That one is higher, so that runaway recursion still ends
; when the optimiser has turned it into a loop.
define i64 @rt.descend(i64 %limit, i32 %site) alwaysinline nounwind {
start:
  %here = call i64 @rt.frame_address()
  %is.past = icmp ult i64 %here, %limit
  br i1 %is.past, label %fail, label %done
fail:
  call void (i32, ptr, ...) @rt.fail(i32 %site, ptr @rt.too_deep)
  unreachable
done:
  %raised = add i64 %limit, 8
  ret i64 %raised
}

define i64 @rt.stack_limit() noinline optnone nounwind {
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

define i64 @rt.find_stack_limit() cold noinline optnone nounwind {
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
  %here = call i64 @rt.frame_address()
  %guessed = sub i64 %here, u0x80000
  ret i64 %guessed
}
