/* Calls compiled libraries on buffers of exactly the right size, for valgrind to watch.
 *
 *   host [LIBRARY STATUS LEAF... --]...
 *
 * A leaf is `d`, `f`, `i` or `o` and a count of bytes: doubles, floats, integers or an output. */

#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LEAVES = 12 };

static void *make_leaf(char kind, size_t bytes) {
  void *data = malloc(bytes);
  if (kind == 'd')
    for (size_t i = 0; i < bytes / 8; i++) ((double *)data)[i] = 0.5 + drand48();
  if (kind == 'f')
    for (size_t i = 0; i < bytes / 4; i++) ((float *)data)[i] = 0.5 + drand48();
  if (kind == 'i') memset(data, 0, bytes); /* a valid index into anything */
  return data;
}

/* Gives the number of leaves, or -1 if the library could not be called or gave another status. */
static int call(const char *path, int expected, char **words) {
  void *library = dlopen(path, RTLD_NOW);
  if (!library) return -1;
  /* The calling conventions let a function ignore further pointers. */
  int32_t (*entry)(void *, void *, void *, void *, void *, void *, void *, void *, void *, void *, void *,
                   void *) = dlsym(library, "toy_main");
  void *p[MOST_LEAVES] = {0};
  int count = 0, is_right = 1, sink = open("/dev/null", O_WRONLY);
  for (; strcmp(words[count], "--"); count++) p[count] = make_leaf(words[count][0], atol(words[count] + 1));

  /* The second call reuses the first one's scratch memory. */
  for (int round = 0; round < 2; round++) {
    is_right &= entry(p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8], p[9], p[10], p[11]) == expected;
    /* Valgrind reports any byte of a result that was never set. */
    for (int i = 0; i < count && expected == 0; i++) is_right &= write(sink, p[i], atol(words[i] + 1)) >= 0;
  }
  for (int i = 0; i < count; i++) free(p[i]);
  close(sink);
  dlclose(library);
  return is_right ? count : -1;
}

int main(int count, char **words) {
  for (int at = 1; at < count;) {
    int leaves = call(words[at], atoi(words[at + 1]), words + at + 2);
    if (leaves < 0) {
      fprintf(stderr, "%s did not load, or did not give the status %s\n", words[at], words[at + 1]);
      return 1;
    }
    at += leaves + 3;
  }
  return 0;
}
