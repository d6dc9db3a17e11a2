//! The cache of compiled code, as separate runs of the command meet it.

use crate::workshop::{Workshop, outcome, succeed};
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const MAIN: &str = "import \"scale.toy\";
def main(x, const n) { return scale(x)[n]; }
def other(x, const n) { return x[n]; }";
const RUN: &str = "toyc main.toy --arg x=[1,2,3] --arg n=1";

struct Cached(Workshop);

impl Cached {
    fn new() -> Self {
        Self(Workshop::with(&[("main.toy", MAIN), ("scale.toy", "def scale(x) { return x * 10; }")]))
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.0.command(line);
        command.env_remove("TOY_CACHE").env("TOY_CACHE_DIR", self.folder());
        command
    }

    /// What it prints, as a number. It must report nothing.
    #[track_caller]
    fn run(&self, line: &str) -> f64 {
        let output = outcome(&mut self.command(line));
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim().parse().unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path(name), text).unwrap();
    }

    fn folder(&self) -> PathBuf {
        self.0.path("cache")
    }

    fn entries(&self) -> Vec<PathBuf> {
        fs::read_dir(self.folder()).into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
    }

    /// Runs [`RUN`], and gives the entry that it made.
    fn first_entry(&self) -> PathBuf {
        assert_eq!(self.run(RUN), 20.0);
        let [entry] = self.entries().try_into().unwrap();
        entry
    }
}

/// Whether `run` read the entry, which marks it as used, and did not replace it.
fn is_hit(entry: &Path, run: impl FnOnce()) -> bool {
    let file = fs::File::open(entry).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    run();
    let now = fs::metadata(entry).unwrap();
    now.ino() == file.metadata().unwrap().ino() && now.mtime() != 0
}

fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[test]
fn a_second_run_uses_the_first_ones_code_on_its_own_data_and_threads() {
    let shop = Cached::new();
    let entry = shop.first_entry();
    let again = "toyc main.toy --arg x=[4,5,6] --arg n=1 --threads 3";
    assert!(is_hit(&entry, || assert_eq!(shop.run(again), 50.0)));
    assert_eq!(
        [&shop.folder(), &entry].map(|path| fs::metadata(path).unwrap().mode() & 0o777),
        [0o700, 0o600]
    );
}

#[test]
fn all_that_shapes_the_code_is_in_the_key() {
    let shop = Cached::new();
    shop.first_entry();
    let mut count = 1;
    let mut assert_new = |line: &str, expected: f64| {
        count += 1;
        assert_eq!((shop.run(line), shop.entries().len()), (expected, count), "{line}");
    };
    assert_new("toyc main.toy --arg x=[1,2,3] --arg n=2", 30.0);
    assert_new("toyc main.toy --arg x=[1,2] --arg n=1", 20.0);
    assert_new("toyc main.toy --arg x=[true,true,true] --arg n=1", 10.0);
    assert_new(&format!("{RUN} --entry other"), 2.0);
    let baseline = if cfg!(target_arch = "x86_64") { "--cpu x86-64" } else { "--cpu generic" };
    for option in ["-O1", "-g", baseline, "--skip-pass fuse"] {
        assert_new(&format!("{RUN} {option}"), 20.0);
    }
    shop.write("scale.toy", "def scale(x) { return x * 11; }");
    assert_new(RUN, 22.0);
    shop.write("main.toy", &MAIN.replace("scale(x)", "scale(-x)"));
    assert_new(RUN, -22.0);
}

#[test]
fn another_build_has_entries_of_its_own() {
    let shop = Cached::new();
    shop.first_entry();
    let note = b"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0";
    let short_note = b"\x04\0\0\0\x08\0\0\0\x03\0\0\0GNU\0";
    // Another process writes it, as a file that any of this one's threads has open for writing cannot be run.
    shop.0.run(&format!("cp {} rebuilt", env!("CARGO_BIN_EXE_toyc")));
    let mut head = [0; 4096];
    std::io::Read::read_exact(&mut fs::File::open(shop.0.path("rebuilt")).unwrap(), &mut head).unwrap();
    let id = head.windows(note.len()).position(|it| it == note || it == short_note).unwrap() + note.len();
    shop.write("id", "changed!");
    shop.0.run(&format!("dd if=id of=rebuilt bs=1 seek={id} conv=notrunc"));
    assert_eq!((shop.run(&RUN.replace("toyc", "./rebuilt")), shop.entries().len()), (20.0, 2));
}

#[test]
fn cached_code_reports_errors_as_fresh_code_does() {
    for (source, place) in [
        ("import \"scale.toy\";\ndef main(i: i64) { return pick(i); }", "scale.toy:2:"),
        ("\n\ndef main(i: i64) { return ones([2 ** 23, 2 ** 23]); }", "main.toy:3:"),
        ("\nextern def absent();\ndef main(i: i64) { absent(); }", "main.toy:3:"),
    ] {
        let shop = Cached::new();
        shop.write("scale.toy", "def pick(i) {\n  return [1, 2][i];\n}");
        shop.write("main.toy", source);
        let fail = || outcome(&mut shop.command("toyc main.toy --arg i=5"));
        let fresh = fail();
        assert!(String::from_utf8_lossy(&fresh.stderr).starts_with(place), "{fresh:?}");
        assert!(is_hit(&shop.entries()[0], || assert_eq!(fail(), fresh)));
    }
}

#[test]
fn c_functions_are_found_afresh() {
    let shop = Cached::new();
    shop.write("main.toy", "extern def answer() -> i32; def main() { return answer(); }");
    for answer in [1, 2] {
        shop.write("answer.c", &format!("int answer(void) {{ return {answer}; }}"));
        shop.0.run("cc -shared -fPIC answer.c -o answer.so");
        assert_eq!((shop.run("toyc main.toy --link ./answer.so"), shop.entries().len()), (answer.into(), 1));
    }
}

#[test]
fn mlir_input_is_cached_too() {
    let shop = Cached::new();
    shop.0.run(&format!("{RUN} -emit=mlir-affine -o main.mlir"));
    let run = || assert_eq!(shop.run("toyc main.mlir --arg x=[1,2,3]"), 20.0);
    run();
    assert!(is_hit(&shop.entries()[0], run));
}

#[test]
fn reports_are_the_same_with_an_entry_at_hand() {
    let shop = Cached::new();
    let entry = shop.first_entry();
    for option in
        ["--explain", "--check", "-opt -emit=mlir-affine", "-emit=tree", "-mlir-print-ir-after fuse"]
    {
        let line = format!("{RUN} {option}");
        assert_eq!(outcome(&mut shop.command(&line)), outcome(&mut shop.0.command(&line)), "{option}");
    }
    for (option, report) in [("-mlir-timing", "generate-code"), ("--bench", "compile")] {
        let said =
            || String::from_utf8(outcome(&mut shop.command(&format!("{RUN} {option}"))).stderr).unwrap();
        assert!(!is_hit(&entry, || assert!(said().contains(report))), "{option}");
    }
}

#[test]
fn it_is_on_by_default_and_can_be_turned_off() {
    let shop = Cached::new();
    succeed(shop.command(RUN).env("TOY_CACHE", "0"));
    shop.run(&format!("{RUN} --no-cache"));
    assert!(!shop.folder().exists());
    assert!(!is_hit(&shop.first_entry(), || _ = shop.run(&format!("{RUN} --no-cache"))));

    let mut at_home = shop.command(RUN);
    succeed(
        at_home.env_remove("TOY_CACHE_DIR").env_remove("XDG_CACHE_HOME").env("HOME", shop.0.path("home")),
    );
    succeed(at_home.env("XDG_CACHE_HOME", shop.0.path("chosen")));
    for folder in ["home/.cache/toyc", "chosen/toyc"] {
        assert_eq!(fs::read_dir(shop.0.path(folder)).unwrap().count(), 1);
    }
}

#[test]
fn a_damaged_entry_is_replaced() {
    let shop = Cached::new();
    let entry = shop.first_entry();
    let whole = fs::read(&entry).unwrap();
    shop.run(&format!("{RUN} --entry other"));
    let another = fs::read(shop.entries().iter().find(|&it| *it != entry).unwrap()).unwrap();
    let mut changed = whole.clone();
    changed[whole.len() / 2] ^= 1;
    for damaged in [&[][..], &whole[..whole.len() / 2], &changed, &another] {
        fs::write(&entry, damaged).unwrap();
        assert_eq!(shop.run(RUN), 20.0);
        assert!(fs::read(&entry).unwrap() == whole);
    }
    for maker in ["mkfifo", "ln -s nowhere", "mkdir"] {
        fs::remove_file(&entry).unwrap();
        shop.0.run(&format!("{maker} {}", entry.display()));
        assert_eq!((shop.run(RUN), shop.entries().len()), (20.0, 2), "{maker}");
    }
}

#[test]
fn a_folder_that_cannot_be_written_fails_no_run() {
    let shop = Cached::new();
    for folder in ["main.toy", "main.toy/cache", "/proc/toyc", "/proc/self"] {
        assert_eq!(succeed(shop.command(RUN).env("TOY_CACHE_DIR", folder)), "20.000000\n");
    }
    let with_small_files =
        RUN.replace("toyc", &format!("prlimit --fsize=100 {}", env!("CARGO_BIN_EXE_toyc")));
    assert_eq!((shop.run(&with_small_files), shop.entries().len()), (20.0, 0));

    let entry = shop.first_entry();
    set_mode(&shop.folder(), 0o500);
    assert!(is_hit(&entry, || assert_eq!(shop.run(RUN), 20.0)));
    assert_eq!(shop.run(&format!("{RUN} -O1")), 20.0);
    set_mode(&shop.folder(), 0o700);
}

#[test]
fn what_others_could_have_written_is_ignored() {
    let shop = Cached::new();
    let entry = shop.first_entry();
    let run = || assert_eq!(shop.run(RUN), 20.0);
    for path in [&entry, &shop.folder()] {
        for mode in [0o720, 0o702] {
            set_mode(path, mode);
            assert!(!is_hit(&entry, run));
        }
    }
    shop.run(&format!("{RUN} -O1"));
    assert_eq!(shop.entries().len(), 1);
    set_mode(&shop.folder(), 0o700);
    for path in [&entry, &shop.folder()] {
        assert!(is_hit(&entry, run));
        // Only root can give a file away.
        if std::os::unix::fs::chown(path, Some(65533), None).is_ok() {
            assert!(!is_hit(&entry, run));
        }
    }
}

#[test]
fn processes_may_make_one_entry_at_once() {
    let shop = Cached::new();
    let runs: Vec<_> = (0..6).map(|_| shop.command(RUN).stdout(Stdio::piped()).spawn().unwrap()).collect();
    for run in runs {
        assert_eq!(run.wait_with_output().unwrap().stdout, b"20.000000\n");
    }
    assert!(is_hit(&shop.first_entry(), || _ = shop.run(RUN)));
}

#[test]
fn gdb_stops_in_fresh_and_in_cached_code() {
    let shop = Cached::new();
    shop.write("commands", "set breakpoint pending on\nbreak scale.toy:1\nrun\nprint x\nbt 2");
    let line =
        RUN.replace("toyc", &format!("gdb -batch -nx -x commands --args {}", env!("CARGO_BIN_EXE_toyc")));
    let debug = || {
        let session = succeed(shop.command(&format!("{line} -g -O0")).env_remove("DEBUGINFOD_URLS"));
        assert!(session.contains("$1 = {1, 2, 3}") && session.contains("at main.toy:2"), "{session}");
    };
    debug();
    assert!(is_hit(&shop.entries()[0], debug));
}
