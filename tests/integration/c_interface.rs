//! Libraries, objects and headers, used from C.

use crate::workshop::{Workshop, succeed};

/// Large enough for threads and scratch memory; `row` can be out of range inside the threaded loop.
const KERNEL: &str = "def main(x: f64<600, 600>, row: i64<600>) {
  var product = x @ x;
  var picked[i] = sum[j](exp(product[row[i], j] - 600));
  return sum(picked);
}";

/// Loads `k.so`, and defines `try_both`, which makes one good call and one that fails.
const HOST: &str = r#"
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static double x[600 * 600];
static void *library;
static int private;
#pragma omp threadprivate(private)

static void *try_both(void *unused) {
  int32_t (*kernel)(const double *, const int64_t *, double *) = dlsym(library, "toy_main");
  const char *(*last_error)(void) = dlsym(library, "toy_last_error");
  int64_t row[600] = {0};
  double total;
  assert(kernel(x, row, &total) == 0 && total == 360000);
  row[599] = 600;
  assert(kernel(x, row, &total) != 0 && strstr(last_error(), "k.toy:3:") == last_error());
  row[599] = 1;
  assert(kernel(x, row, &total) == 0 && total == 360000);
  return unused;
}

int main(void) {
  for (int i = 0; i < 600 * 600; i++) x[i] = 1;
  library = dlopen("./k.so", RTLD_NOW);
  BODY
  return dlclose(library);
}
"#;

fn hosting(body: &str, options: &str) -> Workshop {
    let shop = Workshop::with(&[("k.toy", KERNEL), ("host.c", &HOST.replace("BODY", body))]);
    shop.run(&format!("toyc k.toy -opt -emit=shared -o k.so {options}"));
    shop.run("cc host.c -o host -pthread -ldl -fopenmp");
    shop
}

#[test]
fn a_library_serves_several_threads_and_a_forked_child() {
    let body = "
        pthread_t threads[3];
        for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, try_both, NULL);
        for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
        try_both(NULL);
        if (fork() == 0) { alarm(60); try_both(NULL); _exit(0); }
        int status;
        wait(&status);
        assert(status == 0);";
    assert_eq!(succeed(hosting(body, "").command("./host").env("TOY_NUM_THREADS", "3")), "");
}

#[test]
fn a_fork_disturbs_neither_a_hosts_openmp_nor_a_library() {
    let body = "
        _Pragma(\"omp parallel num_threads(2)\") private = 7;
        for (int round = 0; round < 2; round++) {
          if (fork() == 0) { alarm(60); try_both(NULL); _exit(0); }
          int status;
          wait(&status);
          assert(status == 0);
          try_both(NULL);
        }
        _Pragma(\"omp parallel num_threads(2)\") assert(private == 7);";
    assert_eq!(succeed(hosting(body, "").command("./host").env("TOY_NUM_THREADS", "3")), "");
}

#[test]
fn an_unloaded_library_leaves_nothing_that_runs() {
    let body = r#"
        for (int round = 0; round < 20; round++) {
          try_both(NULL);
          assert(dlclose(library) == 0 && !dlopen("./k.so", RTLD_NOW | RTLD_NOLOAD));
          if (fork() == 0) _exit(0);
          int status;
          wait(&status);
          assert(status == 0);
          usleep(1000);
          library = dlopen("./k.so", RTLD_NOW);
        }
        assert(system("test $(ls /proc/$PPID/task | wc -l) = 1") == 0);"#;
    assert_eq!(succeed(hosting(body, "").command("./host").env("TOY_NUM_THREADS", "3")), "");
}

#[test]
fn numbers_are_printed_with_a_point_in_any_locale() {
    let host = r#"
        #include "p.h"
        #include <locale.h>
        #include <stdio.h>
        int main(void) {
          if (!setlocale(LC_ALL, "de_DE")) return 9;
          int status = toy_main(0.5);
          printf("%.1f\n", 0.5);
          return status;
        }"#;
    let shop = Workshop::with(&[("p.toy", "def main(x: f64) { println(x); print([x]); }"), ("host.c", host)]);
    shop.run("localedef -i de_DE -f ISO-8859-1 ./de_DE");
    shop.run("toyc p.toy -emit=header -o p.h");
    shop.run("toyc p.toy -opt -emit=shared -o p.so");
    shop.run("cc host.c ./p.so -o host");
    let printed = succeed(shop.command("./host").env("LOCPATH", shop.path("")));
    assert_eq!(printed.split_whitespace().collect::<Vec<_>>(), ["0.500000", "0.500000", "0,5"]);
}

#[test]
fn the_same_source_gives_the_same_bytes() {
    let shop = Workshop::with(&[("k.toy", KERNEL)]);
    for options in ["-opt", "-opt -g", "-O0"] {
        let [first, second] = [(); 2].map(|()| {
            shop.run(&format!("toyc k.toy {options} -emit=shared -o k.so"));
            std::fs::read(shop.path("k.so")).unwrap()
        });
        assert!(first == second, "{options}");
    }
}

/// Valgrind does not know the widest vectors.
const VALGRIND_CPU: &str = if cfg!(target_arch = "x86_64") { "--cpu x86-64-v2" } else { "--cpu generic" };

#[track_caller]
fn host_is_clean(shop: &Workshop) {
    let mut valgrind = shop.command(
        "valgrind -q --leak-check=full --errors-for-leak-kinds=definite,indirect --error-exitcode=9 ./host",
    );
    assert_eq!(succeed(valgrind.env("TOY_NUM_THREADS", "2")), "");
}

#[test]
fn a_library_leaks_nothing_even_after_an_error() {
    host_is_clean(&hosting("try_both(NULL);", VALGRIND_CPU));
}

#[test]
fn run_time_sizes_follow_their_pointers_and_results_are_freed() {
    let source = "def main(rows: f32<?, 2>, row: i64) {
      var seen: i64<?> = zeros([0], i64);
      for i in 0:300 { seen = concat(seen, [i]); }
      var kept = rows[rows[:, 0] > 0];
      return kept, seen, kept[row];
    }";
    let host = r#"
        #include "k.h"
        #include <assert.h>
        #include <string.h>
        int main(void) {
          const float rows[] = {1, 2, -3, 4, 5, 6};
          float *kept, picked[2];
          int64_t *seen, kept_rows, seen_count;
          assert(toy_main(rows, 3, 1, &kept, &kept_rows, &seen, &seen_count, picked) == 0);
          assert(kept_rows == 2 && kept[3] == 6 && seen_count == 300 && seen[299] == 299 && picked[0] == 5);
          toy_free(kept), toy_free(seen), toy_free(NULL);
          assert(toy_main(rows, 2, 1, &kept, &kept_rows, &seen, &seen_count, picked) != 0);
          assert(strstr(toy_last_error(), "k.toy:5:"));
          assert(toy_main(rows, -1, 0, &kept, &kept_rows, &seen, &seen_count, picked) != 0);
          return 0;
        }"#;
    let shop = Workshop::with(&[("k.toy", source), ("host.c", host)]);
    shop.run("toyc k.toy -emit=header -o k.h");
    for level in ["-O0", "-opt"] {
        shop.run(&format!("toyc k.toy {level} {VALGRIND_CPU} -emit=shared -o k.so"));
        shop.run("cc -Wall -Werror host.c ./k.so -o host");
        host_is_clean(&shop);
    }
}

#[test]
fn a_library_is_small_and_stands_alone() {
    let shop = hosting("", "");
    assert!(shop.path("k.so").metadata().unwrap().len() < 1 << 20);
    let needed = shop.run("llvm-readelf --needed-libs k.so");
    let allowed = ["NeededLibraries", "[", "]", "libc.", "libm.", "libdl.", "libpthread.", "ld-linux"];
    assert!(
        needed.split_whitespace().all(|word| allowed.iter().any(|name| word.starts_with(name))),
        "{needed}"
    );
    let exported = shop.run("llvm-nm --dynamic --defined-only --format=just-symbols k.so");
    assert!(exported.lines().all(|name| name.starts_with("toy_") || name.starts_with('_')), "{exported}");
}

#[test]
fn two_outputs_share_one_program_and_never_end_it() {
    let source = "def half(n: i64) -> i64 {\n  if n < 0 { exit(3); }\n  return n // 2;\n}\n\
                  def deep(n: i64) -> i64 { return deep(n + 1) * 2; }";
    let host = r#"
        #include "half.h"
        #include "deep.h"
        #include <stdio.h>
        int main(void) {
          int64_t n;
          if (toy_half(-1, &n)) printf("%s\n", toy_last_error());
          if (toy_deep(0, &n)) printf("%s\n", toy_last_error());
          return toy_half(9, &n) || n != 4;
        }"#;
    let shop = Workshop::with(&[("p.toy", source), ("host.c", host)]);
    for (artifact, extension) in [("obj", "o"), ("shared", "so")] {
        for entry in ["half", "deep"] {
            shop.run(&format!("toyc p.toy --entry {entry} -emit=header -o {entry}.h"));
            shop.run(&format!("toyc p.toy --entry {entry} -emit={artifact} -o {entry}.{extension}"));
        }
        shop.run(&format!("cc host.c ./half.{extension} ./deep.{extension} -o host -pthread"));
        let printed = shop.run("./host");
        let errors: Vec<_> = printed.lines().filter_map(|line| line.split_once(": error: ")).collect();
        assert!(
            matches!(errors[..], [(_, "the program called exit(3)"), (_, "the recursion is too deep")]),
            "{printed}"
        );
    }
}

#[test]
fn the_header_suits_c_and_cpp_whatever_the_names() {
    let source = "struct Pair { var int: i16<3>; var flag: bool; }
        def main(class: Pair, class_int: u8, NULL: f32, int32_t: i8, result: f64<2, 1>, const n) {
          if class.flag { return class.int * n, f64(class_int) + f64(NULL) + f64(int32_t) + result[1, 0]; }
          return class.int, 0;
        }";
    let host = r#"
        #include <stdio.h>
        #include "p.h"
        #include "p.h"
        int main(void) {
          const int16_t numbers[3] = {1, -2, 3};
          const double column[2] = {0, 1000};
          int16_t scaled[3];
          double total;
          int32_t status = toy_main(numbers, true, 200, 0.5f, -7, column, scaled, &total);
          printf("%d %d %g", status, scaled[1], total);
          return 0;
        }"#;
    let shop = Workshop::with(&[("p.toy", source), ("host.c", host)]);
    shop.run("toyc p.toy --arg n=5 -emit=obj -o p.o");
    shop.run("toyc p.toy --arg n=5 -emit=header -o p.h");
    assert!(std::fs::read_to_string(shop.path("p.h")).unwrap().contains("result: f64<2, 1>"));
    for compiler in ["cc -std=c99", "c++ -x c++"] {
        shop.run(&format!("{compiler} -Wall -Wextra -pedantic -Werror host.c -x none p.o -o host"));
        assert_eq!(shop.run("./host"), "0 -10 1193.5");
    }
}

#[test]
fn unsigned_and_complex_data_is_laid_out_as_c_has_it() {
    let kernel =
        "def main(z: c128<?N>, level: u16<N>, limit: u32) { return z * 1j * level, max(level) < limit; }";
    let host = r#"
#include <complex.h>
#include "k.h"

int main(void) {
  double complex z[] = {1 + 2 * I, 3};
  uint16_t level[] = {2, 60000};
  double *parts;
  int64_t count;
  bool is_below;
  if (toy_main((double *)z, 2, level, 2, 4000000000u, &parts, &count, &is_below)) return 1;
  double complex *turned = (double complex *)parts;
  return !(count == 2 && turned[0] == -4 + 2 * I && turned[1] == 180000 * I && is_below);
}
"#;
    let shop = Workshop::with(&[("k.toy", kernel), ("host.c", host)]);
    shop.run("toyc k.toy -opt -emit=shared -o k.so");
    shop.run("toyc k.toy -emit=header -o k.h");
    shop.run("cc -Wall -Werror host.c ./k.so -o host");
    shop.run("./host");
}
