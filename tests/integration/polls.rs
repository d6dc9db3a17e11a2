//! Has compiled code take the rare side of each poll for Ctrl-C, which must leave its registers as they were.

use std::sync::{Once, mpsc};
use std::{io, thread};
use toyc::Program;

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
    let source = "def f() {
      var table[i in 0:3000, j in 0:128] = f32((i + j) % 7);
      var words[i in 0:2000, j in 0:32] = (i * 37 + j * 101) % 3000;
      return sum(table[words], axis=1);
    }";
    let code = Program::compile(source).unwrap().function("f").unwrap().specialize(&[]).unwrap();
    assert!(code.call(&[]).unwrap() == code.interpret(&[], &mut io::sink()).unwrap());
}
