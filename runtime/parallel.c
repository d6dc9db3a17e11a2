// Shares out a parallel loop's tasks. The caller works too, and does them all if no worker comes.
//
// Even tasks are cut into a share for each thread, which so finds its data in its cache from one loop
// to the next. A thread that has finished its share helps with the others. Uneven tasks are one share.

#include "call.h"
#include "workers.h"
#include <sys/param.h>

enum { MOST_SHARES = 64 };

// How often a caller that is waiting for workers looks whether the host wants to stop.
static const Time PATIENCE = 20 * MILLISECOND;

// A worker that loses its core in the middle of a task stalls the caller for milliseconds. So each stall
// is paid for with a longer time of caution, in which only long loops get workers. A few stalls are free.
enum { CAUTION_PER_STALL = 16 };
static const Time LEAST_STALL = 200 * MICROSECOND, LONG_LOOP = 2 * MILLISECOND;
static const Time FORGIVEN_CAUTION = 100 * MILLISECOND, MOST_CAUTION = 150 * MILLISECOND;
static _Atomic Time cautious_until;

typedef struct {
  _Alignas(CACHE_LINE) _Atomic int64_t next;
  int64_t end;
} Share;

typedef struct {
  _Alignas(CACHE_LINE) Team team;
  Tasks *tasks;
  void *captures;
  Call *call;
  Share *shares;
  int share_count;
  bool is_uneven;
  Time recruit_from;
} Loop;

// One thread's place in a loop. The caller has seat 0.
typedef struct {
  Loop *loop;
  int seat;
} Seat;

// Takes some of a share's tasks: one if they are uneven, and else half of those left.
static bool claim(const Loop *loop, Share *share, int64_t *first, int64_t *end) {
  *first = share->next;
  do {
    if (*first >= share->end)
      return false;
    *end = *first + (loop->is_uneven ? 1 : (share->end - *first + 1) / 2);
  } while (!atomic_compare_exchange_weak(&share->next, first, *end));
  return true;
}

static void work(void *data) {
  const Seat *seat = data;
  Loop *loop = seat->loop;
  for (int turn = 0; turn < loop->share_count; turn++) {
    Share *share = &loop->shares[(seat->seat + turn) % loop->share_count];
    for (int64_t first, end; claim(loop, share, &first, &end);) {
      // Workers that were busy with another call may have come free.
      if (seat->seat == 0 && loop->team.size < loop->team.wanted &&
          (!loop->recruit_from || now() >= loop->recruit_from))
        recruit(&loop->team);
      if (attention)
        attend();
      loop->tasks(loop->captures, first, end);
    }
  }
}

static void work_in_loop(void *seat) {
  current_part->is_in_parallel_loop = true;
  work(seat);
}

static void help(void *data, int seat, int worker) {
  Loop *loop = data;
  take_part(loop->call, worker, work_in_loop, &(Seat){loop, seat});
}

// Waiting for as long as the caller has worked is no stall, since tasks differ.
static void record_wait(Time start, Time worked_until, Time end) {
  Time stall = (end - worked_until) - (worked_until - start);
  if (stall >= LEAST_STALL) {
    Time from = cautious_until;
    // Long loops go on stalling, and must not pile up caution that outlasts the busy spell.
    cautious_until = MIN(MAX(from, end - FORGIVEN_CAUTION) + CAUTION_PER_STALL * stall, end + MOST_CAUTION);
  }
}

static void share_out(Part *part, Tasks *tasks, void *captures, int64_t count, bool is_uneven, int threads) {
  Call *call = part->call;
  int share_count = is_uneven ? 1 : MIN(threads, MOST_SHARES);
  Share shares[share_count];
  int64_t each = count / share_count, spare = count % share_count;
  for (int share = 0; share < share_count; share++) {
    atomic_init(&shares[share].next, each * share + spare * share / share_count);
    shares[share].end = each * (share + 1) + spare * (share + 1) / share_count;
  }
  Time start = now();
  Loop loop = {
      .team = {help, &loop, float_mode(), resources(), .wanted = threads - 1},
      .tasks = tasks,
      .captures = captures,
      .call = call,
      .shares = shares,
      .share_count = share_count,
      .is_uneven = is_uneven,
      .recruit_from = start < cautious_until ? start + LONG_LOOP : 0,
  };

  // Even after an error the workers need this frame until they have left the loop.
  attempt(work_in_loop, &(Seat){&loop, 0});
  part->is_in_parallel_loop = false;
  Time worked_until = now();
  while (!disband(&loop.team, PATIENCE))
    consult_host(call);
  if (call->has_ended)
    abandon();
  record_wait(start, worked_until, now());
  if (loop.team.wanted < threads - 1)
    call->threads = loop.team.wanted + 1;
}

void parallel(Tasks *tasks, void *captures, int64_t count, bool is_uneven) {
  Part *part = current_part;
  Call *call = part->call;
  if (count > 1 && !part->is_in_parallel_loop) {
    if (!call->threads)
      call->threads = thread_count(call->request->threads);
    if (call->threads > 1) {
      share_out(part, tasks, captures, count, is_uneven, MIN(call->threads, count));
      return;
    }
  }
  tasks(captures, 0, count);
}
