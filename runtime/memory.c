// Buffers come from arenas, which outlive calls so that a repeated call meets no page fault.
//
// A thread holds a whole arena during its part in a call, so allocating needs no lock. An arena lists
// all of its blocks, which is how the buffers that an error abandons are freed.

#include "call.h"
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
  // Four to each doubling of the size.
  SIZE_CLASSES = 256,
  MOST_IDLE_BYTES = 1 << 30,
  HUGE_PAGES_FROM = 4 << 20,
  // How many arenas are kept for the threads that call at once.
  CALLER_SLOTS = 64,
};

// What precedes a buffer.
typedef struct Block {
  _Alignas(CACHE_LINE) struct Block *next;
  // The pointer to this block, in the arena or the block before.
  struct Block **link;
  struct Block *next_idle;
  size_t size_class, capacity;
} Block;

typedef struct Arena {
  Block *blocks;
  size_t blocks_in_use, idle_bytes;
  Block *idle[SIZE_CLASSES];
} Arena;

typedef _Atomic(Arena *) Slot;

// The callers' slots, and then one for each worker, which so meets the memory that is still in its cache.
static Slot resting[CALLER_SLOTS + MOST_THREADS];

static Slot *first_slot(const Part *part) {
  return part->worker == CALLER ? resting : &resting[CALLER_SLOTS + part->worker];
}

static Slot *end_slot(const Part *part) { return first_slot(part) + (part->worker == CALLER ? CALLER_SLOTS : 1); }

static Arena *empty_slot(Slot *slot) { return *slot ? atomic_exchange(slot, NULL) : NULL; }

static void remove_block(Block *block) {
  *block->link = block->next;
  if (block->next)
    block->next->link = block->link;
  free(block);
}

static void destroy(Arena *arena) {
  while (arena && arena->blocks)
    remove_block(arena->blocks);
  free(arena);
}

// An arena with blocks still in use was abandoned by an error, and is not kept.
static void return_arena(Part *part) {
  if (part->arena->blocks_in_use == 0)
    for (Slot *slot = first_slot(part); slot < end_slot(part); slot++)
      if (atomic_compare_exchange_strong(slot, &(Arena *){NULL}, part->arena))
        return;
  destroy(part->arena);
}

static Arena *take_arena(Part *part) {
  part->return_arena = return_arena;
  for (Slot *slot = first_slot(part); slot < end_slot(part); slot++)
    if ((part->arena = empty_slot(slot)))
      return part->arena;
  return part->arena = calloc(1, sizeof(Arena));
}

void prefer_huge_pages(void *memory, size_t bytes) {
  if (bytes >= HUGE_PAGES_FROM)
    madvise(__builtin_align_down(memory, getpagesize()), bytes, MADV_HUGEPAGE);
}

static Block *add_block(Arena *arena, size_t size_class, size_t capacity) {
  void *memory;
  if (posix_memalign(&memory, _Alignof(Block), sizeof(Block) + capacity) != 0)
    return NULL;
  prefer_huge_pages(memory, sizeof(Block) + capacity);
  Block *block = memory;
  *block = (Block){.next = arena->blocks, .link = &arena->blocks, .size_class = size_class, .capacity = capacity};
  if (block->next)
    block->next->link = &block->next;
  arena->blocks = block;
  return block;
}

static Block *find_block(Arena *arena, size_t bytes) {
  // The capacity is the size rounded up to its three leading bits, and at least 64.
  size_t below = (bytes - 1) | 63, shift = 61 - __builtin_clzl(below), leading = below >> shift;
  size_t size_class = 4 * shift + leading, capacity = (leading + 1) << shift;
  Block *block = arena->idle[size_class];
  if (!block)
    return add_block(arena, size_class, capacity);
  arena->idle[size_class] = block->next_idle;
  arena->idle_bytes -= capacity;
  return block;
}

void *allocate(size_t bytes, int site) {
  Part *part = current_part;
  Arena *arena = part->arena ? part->arena : take_arena(part);
  Block *block = arena ? find_block(arena, bytes) : NULL;
  if (!block)
    fail(site, "out of memory: cannot allocate %zu bytes", bytes);
  arena->blocks_in_use++;
  return block + 1;
}

void release(void *buffer) {
  Arena *arena = current_part->arena;
  Block *block = (Block *)buffer - 1;
  arena->blocks_in_use--;
  if (arena->idle_bytes + block->capacity > MOST_IDLE_BYTES) {
    remove_block(block);
    return;
  }
  arena->idle_bytes += block->capacity;
  block->next_idle = arena->idle[block->size_class];
  arena->idle[block->size_class] = block;
}

void free_idle_memory(void) {
  for (size_t slot = 0; slot < CALLER_SLOTS + MOST_THREADS; slot++)
    destroy(empty_slot(&resting[slot]));
}
