//! The C of `runtime`, by itself. tests/runtime/scenes.c plays the part of compiled code.

use crate::workshop::{Workshop, succeed};
use std::fs;
use std::path::Path;

fn built(options: &str) -> Workshop {
    let (shop, root) = (Workshop::with(&[]), Path::new(env!("CARGO_MANIFEST_DIR")));
    let mut clang = shop.command(&format!("clang-22 -D_GNU_SOURCE -O1 -g -Wall -Werror -o scenes {options}"));
    clang.arg("-I").arg(root.join("runtime")).arg(root.join("tests/runtime/scenes.c"));
    for part in ["call", "memory", "parallel", "workers", "resources"] {
        clang.arg(root.join(format!("runtime/{part}.c")));
    }
    succeed(clang.args(["-lm", "-pthread"]));
    shop
}

#[test]
fn thread_sanitizer_finds_no_race() {
    let shop = built("-fsanitize=thread");
    shop.run("./scenes callers_share_one_pool");
    shop.run("./scenes workers_round_as_the_caller_does");
    shop.run("./scenes a_request_to_stop_reaches_every_thread");
}

#[test]
fn the_caller_waits_only_for_workers_that_have_begun() {
    built("").run("./scenes workers_that_never_begin_delay_nobody");
}

#[test]
fn a_child_forgets_the_calls_that_were_failing_in_its_parent() {
    built("").run("./scenes a_child_forgets_its_parents_calls");
}

#[test]
fn the_number_of_threads_is_the_first_that_is_given() {
    built("").run("./scenes the_count_follows_settings_and_affinity");
}

#[test]
fn the_tightest_quota_of_either_cgroup_version_counts() {
    let version_1 = "4:cpuset:/other\n3:cpu,cpuacct:/pod";
    type Files<'a> = &'a [(&'a str, &'a str)];
    let cases: [(&str, Files, i32); 6] = [
        ("0::/", &[("cpu.max", "max 100000")], i32::MAX),
        ("0::/", &[("cpu.max", "250000 100000")], 3),
        ("0::/a/b", &[("a/b/cpu.max", "800000 100000"), ("a/cpu.max", "50000 100000")], 1),
        // A container sees its own group at the root.
        ("0::/not/mounted", &[("cpu.max", "200000 100000")], 2),
        (version_1, &[("cpu/pod/cpu.cfs_quota_us", "400000"), ("cpu/pod/cpu.cfs_period_us", "100000")], 4),
        (version_1, &[("cpu/pod/cpu.cfs_quota_us", "-1"), ("cpu/pod/cpu.cfs_period_us", "100000")], i32::MAX),
    ];
    let shop = built("");
    for (groups, files, cores) in cases {
        let root = tempfile::tempdir().unwrap();
        let files = files.iter().map(|&(name, text)| (format!("sys/fs/cgroup/{name}"), text));
        for (name, text) in files.chain([("proc/self/cgroup".into(), groups)]) {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, format!("{text}\n")).unwrap();
        }
        assert_eq!(succeed(shop.command("./scenes print_quota").current_dir(&root)), cores.to_string());
    }
}
