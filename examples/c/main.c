/* Calls nearest.toy from C. docs/embedding.md gives the commands that build it. */

#include <inttypes.h>
#include <stdio.h>

#include "nearest.h"

static const float points[4][2] = {{0, 0}, {4, 0}, {0, 4}, {4, 4}};

static void look_up(float x, float y) {
  const float query[2] = {x, y};
  int64_t index;
  float distance;
  if (toy_nearest(&points[0][0], query, 2.0f, &index, &distance) == 0) {
    printf("point %" PRId64 " at distance %g\n", index, distance);
  } else {
    printf("%s\n", toy_last_error());
  }
}

int main(void) {
  look_up(4, 3);
  look_up(40, 30);
  return 0;
}
