// The pool of threads that all calls share.

#pragma once
#include "clock.h"
#include "processor.h"
#include "resources.h"
#include <stdbool.h>

typedef struct Worker Worker;

// The workers that one caller has offered a job to.
typedef struct {
  // `seat` counts the team's members from 1, and `worker` is the member's number in the pool.
  void (*job)(void *data, int seat, int worker);
  void *data;
  // What the members take over from the caller.
  FloatMode float_mode;
  const Resources *resources;
  int wanted, size;
  Worker *members;
} Team;

// Offers the job to idle workers until the team is full, and waits for none of them.
// If a thread cannot be started, it lowers `wanted`.
void recruit(Team *team);

// Takes the offer back from those that have not begun, and waits for the others.
// Gives false if some are still working after `patience`, and must then be called again.
bool disband(Team *team, Time patience);
