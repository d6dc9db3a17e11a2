; Buffers come from pools, which outlive calls so that a repeated call meets no page fault.
;
; A thread takes a whole pool for as long as its guard lasts, so allocating needs no lock. A pool
; knows all of its blocks, which is how the buffers that an error abandons are freed.

; The 64 bytes before a buffer.
%Block = type {
  ptr,        ; 0 the next block of the pool
  ptr,        ; 1 the field that points to this block
  ptr,        ; 2 the next idle block of the same size
  ptr,        ; 3 where the list of those idle blocks starts
  i64         ; 4 capacity in bytes
}

%Pool = type {
  ptr,        ; 0 the first block
  i64,        ; 1 bytes in idle blocks
  i64,        ; 2 the number of blocks in use
  [256 x ptr] ; 3 idle blocks by size class, four classes to a doubling
}

; One for each worker number, so that a thread meets the memory that is still in its cache.
@rt.resting_pools = internal global [256 x ptr] zeroinitializer
@rt.out_of_memory = internal constant [42 x i8] c"out of memory: cannot allocate %llu bytes\00"

declare ptr @calloc(i64, i64) nounwind
declare ptr @memalign(i64, i64) nounwind
declare void @free(ptr) nounwind
declare i32 @madvise(ptr, i64, i32) nounwind

; `bytes` is at least 1 and less than 2^62.
define hidden noalias nonnull align 64 ptr @rt.allocate(i64 %bytes, i32 %site) uwtable {
start:
  %guard = call ptr @rt.current_guard()
  %pool.field = getelementptr %Guard, ptr %guard, i32 0, i32 3
  %held = load ptr, ptr %pool.field
  %holds.none = icmp eq ptr %held, null
  br i1 %holds.none, label %take.pool, label %classify
take.pool:
  %taken = call ptr @rt.take_pool(ptr %guard, i64 %bytes, i32 %site)
  br label %classify
classify:
  %pool = phi ptr [ %held, %start ], [ %taken, %take.pool ]
  ; The capacity is the size rounded up to its three leading bits.
  %below = sub i64 %bytes, 1
  %at.least.63 = or i64 %below, 63
  %zeros = call i64 @llvm.ctlz.i64(i64 %at.least.63, i1 true)
  %shift = sub i64 61, %zeros
  %leading = lshr i64 %at.least.63, %shift
  %doublings = shl i64 %shift, 2
  %class = add i64 %doublings, %leading
  %leading.up = add i64 %leading, 1
  %capacity = shl i64 %leading.up, %shift
  %list = getelementptr %Pool, ptr %pool, i32 0, i32 3, i64 %class
  %used.field = getelementptr %Pool, ptr %pool, i32 0, i32 2
  %used = load i64, ptr %used.field
  %more.used = add i64 %used, 1
  store i64 %more.used, ptr %used.field
  %idle = load ptr, ptr %list
  %none.idle = icmp eq ptr %idle, null
  br i1 %none.idle, label %grow, label %reuse
grow:
  %fresh = call ptr @rt.add_block(ptr %pool, ptr %list, i64 %capacity, i64 %bytes, i32 %site)
  ret ptr %fresh
reuse:
  %next.idle.field = getelementptr %Block, ptr %idle, i32 0, i32 2
  %next.idle = load ptr, ptr %next.idle.field
  store ptr %next.idle, ptr %list
  %idle.bytes.field = getelementptr %Pool, ptr %pool, i32 0, i32 1
  %idle.bytes = load i64, ptr %idle.bytes.field
  %fewer.bytes = sub i64 %idle.bytes, %capacity
  store i64 %fewer.bytes, ptr %idle.bytes.field
  %buffer = getelementptr i8, ptr %idle, i64 64
  ret ptr %buffer
}

define hidden void @rt.release(ptr %buffer) uwtable {
start:
  %guard = call ptr @rt.current_guard()
  %pool.field = getelementptr %Guard, ptr %guard, i32 0, i32 3
  %pool = load ptr, ptr %pool.field
  %used.field = getelementptr %Pool, ptr %pool, i32 0, i32 2
  %used = load i64, ptr %used.field
  %fewer.used = sub i64 %used, 1
  store i64 %fewer.used, ptr %used.field
  %block = getelementptr i8, ptr %buffer, i64 -64
  %capacity.field = getelementptr %Block, ptr %block, i32 0, i32 4
  %capacity = load i64, ptr %capacity.field
  %idle.bytes.field = getelementptr %Pool, ptr %pool, i32 0, i32 1
  %idle.bytes = load i64, ptr %idle.bytes.field
  %more.bytes = add i64 %idle.bytes, %capacity
  %too.much = icmp ugt i64 %more.bytes, u0x40000000 ; a pool keeps at most 1 GiB idle
  br i1 %too.much, label %discard, label %keep
discard:
  call void @rt.remove_block(ptr %block)
  ret void
keep:
  store i64 %more.bytes, ptr %idle.bytes.field
  %list.field = getelementptr %Block, ptr %block, i32 0, i32 3
  %list = load ptr, ptr %list.field
  %next.idle = load ptr, ptr %list
  %next.idle.field = getelementptr %Block, ptr %block, i32 0, i32 2
  store ptr %next.idle, ptr %next.idle.field
  store ptr %block, ptr %list
  ret void
}

; Returns the new block's buffer.
define internal ptr @rt.add_block(ptr %pool, ptr %list, i64 %capacity, i64 %bytes, i32 %site) noinline uwtable {
start:
  %size = add i64 %capacity, 64
  %block = call ptr @memalign(i64 64, i64 %size)
  %refused = icmp eq ptr %block, null
  br i1 %refused, label %fail, label %link
fail:
  call void (i32, ptr, ...) @rt.fail(i32 %site, ptr @rt.out_of_memory, i64 %bytes)
  unreachable
link:
  %next = load ptr, ptr %pool
  store ptr %next, ptr %block
  store ptr %block, ptr %pool
  %owner.field = getelementptr %Block, ptr %block, i32 0, i32 1
  store ptr %pool, ptr %owner.field
  call void @rt.set_owner(ptr %next, ptr %block)
  %list.field = getelementptr %Block, ptr %block, i32 0, i32 3
  store ptr %list, ptr %list.field
  %capacity.field = getelementptr %Block, ptr %block, i32 0, i32 4
  store i64 %capacity, ptr %capacity.field
  %buffer = getelementptr i8, ptr %block, i64 64
  %is.large = icmp uge i64 %capacity, u0x400000
  br i1 %is.large, label %ask.for.huge.pages, label %done
ask.for.huge.pages:
  %page = call ptr @llvm.ptrmask.p0.i64(ptr %block, i64 -4096)
  call i32 @madvise(ptr %page, i64 %size, i32 14) ; MADV_HUGEPAGE, which is only advice
  br label %done
done:
  ret ptr %buffer
}

define internal void @rt.set_owner(ptr %block.or.null, ptr %owner) uwtable {
start:
  %is.null = icmp eq ptr %block.or.null, null
  br i1 %is.null, label %done, label %set
set:
  %owner.field = getelementptr %Block, ptr %block.or.null, i32 0, i32 1
  store ptr %owner, ptr %owner.field
  br label %done
done:
  ret void
}

define internal void @rt.remove_block(ptr %block) noinline uwtable {
  %next = load ptr, ptr %block
  %owner.field = getelementptr %Block, ptr %block, i32 0, i32 1
  %owner = load ptr, ptr %owner.field
  store ptr %next, ptr %owner
  call void @rt.set_owner(ptr %next, ptr %owner)
  call void @free(ptr %block)
  ret void
}

; Puts `pool`, which may be null, in a worker's resting place, and returns what was there.
define internal ptr @rt.swap_pool(i64 %worker, ptr %pool) uwtable {
  %index = and i64 %worker, 255
  %place = getelementptr ptr, ptr @rt.resting_pools, i64 %index
  %previous = atomicrmw xchg ptr %place, ptr %pool acq_rel
  ret ptr %previous
}

define internal ptr @rt.take_pool(ptr %guard, i64 %bytes, i32 %site) noinline uwtable {
start:
  %worker.field = getelementptr %Guard, ptr %guard, i32 0, i32 2
  %worker = load i64, ptr %worker.field
  %resting = call ptr @rt.swap_pool(i64 %worker, ptr null)
  %none.resting = icmp eq ptr %resting, null
  br i1 %none.resting, label %create, label %hold
create:
  %created = call ptr @calloc(i64 1, i64 ptrtoint (ptr getelementptr (%Pool, ptr null, i64 1) to i64))
  %refused = icmp eq ptr %created, null
  br i1 %refused, label %fail, label %hold
fail:
  call void (i32, ptr, ...) @rt.fail(i32 %site, ptr @rt.out_of_memory, i64 %bytes)
  unreachable
hold:
  %pool = phi ptr [ %resting, %start ], [ %created, %create ]
  %pool.field = getelementptr %Guard, ptr %guard, i32 0, i32 3
  store ptr %pool, ptr %pool.field
  %give.back.field = getelementptr %Guard, ptr %guard, i32 0, i32 4
  store ptr @rt.give_back_pool, ptr %give.back.field
  ret ptr %pool
}

; A pool with blocks still in use was abandoned by an error, and is not kept.
define internal void @rt.give_back_pool(ptr %pool, i64 %worker) uwtable {
start:
  %used.field = getelementptr %Pool, ptr %pool, i32 0, i32 2
  %used = load i64, ptr %used.field
  %all.idle = icmp eq i64 %used, 0
  br i1 %all.idle, label %rest, label %destroy
rest:
  %displaced = call ptr @rt.swap_pool(i64 %worker, ptr %pool)
  br label %destroy
destroy:
  %unwanted = phi ptr [ %pool, %start ], [ %displaced, %rest ]
  call void @rt.destroy_pool(ptr %unwanted)
  ret void
}

define internal void @rt.destroy_pool(ptr %pool.or.null) noinline uwtable {
start:
  %is.null = icmp eq ptr %pool.or.null, null
  br i1 %is.null, label %done, label %look
look:
  %block = load ptr, ptr %pool.or.null
  %is.empty = icmp eq ptr %block, null
  br i1 %is.empty, label %emptied, label %remove
remove:
  call void @rt.remove_block(ptr %block)
  br label %look
emptied:
  call void @free(ptr %pool.or.null)
  br label %done
done:
  ret void
}

; Runs when the code is unloaded.
define hidden void @rt.destroy_resting_pools() uwtable {
start:
  br label %each
each:
  %worker = phi i64 [ 0, %start ], [ %next, %each ]
  %pool = call ptr @rt.swap_pool(i64 %worker, ptr null)
  call void @rt.destroy_pool(ptr %pool)
  %next = add i64 %worker, 1
  %more = icmp ult i64 %next, 256
  br i1 %more, label %each, label %done
done:
  ret void
}
