//! Lets Ctrl-C stop a running program in a host that has its own handler for it, as Python has.
//!
//! Only while a program that may run long is running does a handler of ours stand before the host's.
//! It passes the signal on and raises `rt.attention`, at which the program's polls ask the host.

use super::host::ffi;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{mem, ptr};

#[derive(Clone, Copy)]
struct Scope {
    should_stop: fn() -> bool,
    began: libc::c_long,
}

thread_local! {
    static SCOPE: Cell<Option<Scope>> = const { Cell::new(None) };
    /// The host's action for the signal, while ours has its place.
    static REPLACED: Cell<Option<libc::sigaction>> = const { Cell::new(None) };
}

static HOSTS_HANDLER: AtomicUsize = AtomicUsize::new(0);

/// Does `work`. After a SIGINT, a program that it runs on this thread soon calls `should_stop`, and
/// fails if that says so. Only one thread of a process may use this.
pub fn interruptible<T>(should_stop: fn() -> bool, work: impl FnOnce() -> T) -> T {
    struct Leave(Option<Scope>);
    impl Drop for Leave {
        fn drop(&mut self) {
            stop_watching();
            SCOPE.set(self.0);
        }
    }
    let _leave = Leave(SCOPE.replace(Some(Scope { should_stop, began: clock_tick() })));
    work()
}

/// For [`ffi::Request::should_stop`].
pub(super) fn question() -> Option<unsafe extern "C" fn() -> bool> {
    SCOPE.get().map(|_| ask_host as _)
}

/// A program that may run long calls this as it starts.
pub extern "C" fn watch() {
    let Some(scope) = SCOPE.get() else { return };
    install_handler();
    // A signal that came while the program was being compiled is known only to the host.
    if clock_tick() != scope.began {
        // SAFETY: it has no preconditions.
        unsafe { ffi::ask_to_stop() };
    }
}

/// Asks the host, for a thread that is waiting and so can afford to.
pub fn is_wanted() -> bool {
    SCOPE.get().is_some_and(|scope| (scope.should_stop)())
}

/// The host runs code of its own to answer, which may change its handler or run another program.
extern "C" fn ask_host() -> bool {
    let Some(scope) = SCOPE.get() else { return false };
    stop_watching();
    let should_stop = (scope.should_stop)();
    install_handler();
    should_stop
}

fn install_handler() {
    let hosts = exchange_action(None);
    if [libc::SIG_DFL, libc::SIG_IGN, own_handler()].contains(&hosts.sa_sigaction) {
        return;
    }
    HOSTS_HANDLER.store(hosts.sa_sigaction, SeqCst);
    exchange_action(Some(&libc::sigaction { sa_sigaction: own_handler(), ..hosts }));
    REPLACED.set(Some(hosts));
}

fn stop_watching() {
    let Some(hosts) = REPLACED.take() else { return };
    let last = exchange_action(Some(&hosts));
    if last.sa_sigaction != own_handler() {
        exchange_action(Some(&last));
    }
    // SAFETY: it has no preconditions.
    unsafe { ffi::was_asked_to_stop() };
}

fn exchange_action(new: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: zero is a valid action. A new one is the host's own, or ours in its place.
    unsafe {
        let mut old = mem::zeroed();
        libc::sigaction(libc::SIGINT, new.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

fn own_handler() -> libc::sighandler_t {
    type Handler = extern "C" fn(c_int, *mut c_void, *mut c_void);
    extern "C" fn pass_on(signal: c_int, details: *mut c_void, context: *mut c_void) {
        // SAFETY: the kernel passes these three to every handler, whether it takes them or not.
        unsafe {
            mem::transmute::<usize, Handler>(HOSTS_HANDLER.load(SeqCst))(signal, details, context);
            ffi::ask_to_stop();
        }
    }
    pass_on as Handler as libc::sighandler_t
}

/// Changes every few milliseconds, and is much cheaper to read than the time.
fn clock_tick() -> libc::c_long {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is live.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_COARSE, &mut time) };
    time.tv_sec * 1_000_000_000 + time.tv_nsec
}
