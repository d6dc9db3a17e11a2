//! Lets a process outlive code that cannot be stopped safely, such as a compiled loop that never ends.
//!
//! Before such code runs, a copy of the process is forked and stands by. If the original then dies, by
//! Ctrl-C or otherwise, the copy goes on in its place. Only the calling thread is copied.

use std::io::{self, PipeWriter, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{self, ExitStatus};
use std::ptr;

/// What shells add to the number of the signal that ended a command.
const SIGNALLED: i32 = 128;

/// Returns in a child process. The parent, which the shell waits for, ends as the last copy does.
///
/// The child has no main thread to return to, so it must end with [`process::exit`].
pub fn supervise() -> io::Result<()> {
    on_interrupt(libc::SIG_IGN);
    // SAFETY: this only makes orphaned descendants children of this process.
    check(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) })?;
    if fork()? == 0 {
        return Ok(());
    }
    let mut last = 0;
    // SAFETY: `last` is live. The call fails once no child is left.
    while unsafe { libc::wait(&mut last) } > 0 {}
    let last = ExitStatus::from_raw(last);
    process::exit(last.code().unwrap_or(SIGNALLED + last.signal().unwrap_or(0)))
}

/// Does `work`. If that ends the process, this gives `None` in a copy made just before it.
pub fn attempt<T>(work: impl FnOnce() -> T) -> io::Result<Option<T>> {
    let (mut watch, lifeline) = io::pipe()?;
    match fork()? {
        0 => {
            drop(lifeline);
            watch.read_to_end(&mut Vec::new()).map(|_| None)
        }
        id => {
            let _standby = Standby { id, _lifeline: lifeline };
            on_interrupt(libc::SIG_DFL);
            Ok(Some(work()))
        }
    }
}

/// A copy that waits for its pipe to close. Dropping this ends it first.
struct Standby {
    id: libc::pid_t,
    _lifeline: PipeWriter,
}

impl Drop for Standby {
    fn drop(&mut self) {
        on_interrupt(libc::SIG_IGN);
        // SAFETY: the child has not been waited for, so the id is still its own.
        unsafe {
            libc::kill(self.id, libc::SIGKILL);
            libc::waitpid(self.id, ptr::null_mut(), 0);
        }
    }
}

fn on_interrupt(action: libc::sighandler_t) {
    // SAFETY: the action is one of the two that run no handler.
    unsafe { libc::signal(libc::SIGINT, action) };
}

fn fork() -> io::Result<libc::pid_t> {
    // SAFETY: between the REPL's inputs no other thread is at work, so none holds a lock.
    check(unsafe { libc::fork() })
}

fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
