; Stops recursion before the stack overflows. This file alone is linked into a program before it is
; optimised, because the check must be inlined.
;
; Functions on a call cycle pass a limit down, below which no frame may start.

@rt.too_deep = private constant [26 x i8] c"the recursion is too deep\00"

declare void @rt.fail(i32, ptr, ...)

; Checks the limit and gives the callee's. That one is higher, so that runaway recursion still ends
; when the optimiser has turned it into a loop.
define i64 @rt.descend(i64 %limit, i32 %site) alwaysinline nounwind {
start:
  ; Unlike the stack pointer itself this is constant in a frame, so repeated checks merge into one.
  %frame = call ptr @llvm.addressofreturnaddress.p0()
  %here = ptrtoint ptr %frame to i64
  %is.past = icmp ult i64 %here, %limit
  br i1 %is.past, label %fail, label %done
fail:
  call void (i32, ptr, ...) @rt.fail(i32 %site, ptr @rt.too_deep)
  unreachable
done:
  %raised = add i64 %limit, 8
  ret i64 %raised
}

; Takes the buffers that a call holds from the room that its recursion has left.
define i64 @rt.hold(i64 %room, i64 %bytes, i32 %site) alwaysinline nounwind {
start:
  %is.past = icmp ult i64 %room, %bytes
  br i1 %is.past, label %fail, label %done
fail:
  call void (i32, ptr, ...) @rt.fail(i32 %site, ptr @rt.too_deep)
  unreachable
done:
  %left = sub i64 %room, %bytes
  ret i64 %left
}
