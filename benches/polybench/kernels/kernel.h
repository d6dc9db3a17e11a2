// Each `kernel` takes its Toy twin's parameters, then room for its results. The sizes are macros.
#include <math.h>
#include <stdint.h>
#include <string.h>

#define COPY(to, from, rows) memcpy(to, from, (rows) * sizeof *(to))
#define CLEAR(array, rows) memset(array, 0, (rows) * sizeof *(array))
