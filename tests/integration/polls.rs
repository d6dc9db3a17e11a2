//! Has compiled code take the rare side of each poll for Ctrl-C, which must leave its registers as they were.

use std::sync::{Once, mpsc};
use std::{io, thread};
use toyc::ndarray::Array2;
use toyc::{Options, Program};

extern "C" fn ignore(_: libc::c_int) {}

/// Takes a SIGINT during a call, and never lets that call reach the poll that would answer it.
struct Stall(mpsc::Sender<()>);

impl io::Write for Stall {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        // SAFETY: the signal has a handler that does nothing, and then gets its default back.
        unsafe {
            libc::raise(libc::SIGINT);
            libc::signal(libc::SIGINT, libc::SIG_DFL);
        }
        self.0.send(()).unwrap();
        loop {
            thread::park();
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// For the rest of this process.
pub fn make_every_poll_fire() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        let (stalled, wait) = mpsc::channel();
        let endless = Program::compile("def f() { while true { println(1); } }").unwrap();
        let endless = endless.function("f").unwrap().specialize(&[]).unwrap();
        // SAFETY: the handler does nothing.
        unsafe { libc::signal(libc::SIGINT, ignore as extern "C" fn(_) as libc::sighandler_t) };
        thread::spawn(move || {
            toyc::interruptible(|| false, || endless.call_capturing(&[], &mut Stall(stalled)))
        });
        wait.recv().unwrap();
    });
}

#[test]
fn vectors_that_live_across_a_poll_survive_it() {
    make_every_poll_fire();
    let table = Array2::from_shape_fn((30_000, 128), |(row, column)| ((row + column) % 7) as f32);
    let words = Array2::from_shape_fn((2000, 32), |(row, column)| (row * 37 + column * 101) as i64 % 30_000);
    let options = Options { level: 2, ..Options::default() };
    let source = "def f(table, words) { return mean(table[words], axis=1); }";
    let f = Program::compile_with("t.toy", source, options).unwrap().function("f").unwrap();
    let means = f.call(&[(&table).into(), (&words).into()]).unwrap().remove(0).into_array::<f32>().unwrap();
    for (at, &mean) in means.indexed_iter() {
        let total: f32 = words.row(at[0]).iter().map(|&word| table[[word as usize, at[1]]]).sum();
        assert_eq!(mean, total / 32.0);
    }
}
