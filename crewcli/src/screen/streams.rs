//! Writing to a pipe whose reader may be stuck or gone.

use std::io::{self, Write};

#[cfg(unix)]
pub use unix::{has_reader, write_all};

#[cfg(unix)]
mod unix {
    use std::os::fd::AsFd;
    use std::sync::atomic::{AtomicBool, Ordering};

    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    use super::{Write, io};
    use crate::interrupt;

    /// A pipe that says it has room takes at least this much without blocking.
    const PIPE_BUF: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };
    const PATIENCE: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

    /// Set once a reader has been given up on, so that what is left to write does not wait for it again.
    static HAS_GIVEN_UP: AtomicBool = AtomicBool::new(false);

    /// Waits for the reader as long as it takes, unless we have been asked to stop. That is `TimedOut`.
    pub fn write_all(mut stream: impl Write + AsFd, bytes: &[u8]) -> io::Result<()> {
        for chunk in bytes.chunks(PIPE_BUF) {
            let mut was_interrupted = HAS_GIVEN_UP.load(Ordering::Relaxed);
            let patience = if was_interrupted { Timespec::default() } else { PATIENCE };
            while state_of(&stream, patience).is_empty() {
                if was_interrupted {
                    HAS_GIVEN_UP.store(true, Ordering::Relaxed);
                    return Err(io::Error::new(
                        io::ErrorKind::TimedOut,
                        "stopped while the reader took no more output",
                    ));
                }
                was_interrupted = interrupt::has_come();
            }
            stream.write_all(chunk)?;
            stream.flush()?;
        }
        Ok(())
    }

    /// Whether anybody can still read what is printed.
    pub fn has_reader() -> bool {
        !state_of(&io::stdout(), Timespec::default()).intersects(PollFlags::ERR | PollFlags::HUP)
    }

    /// Empty if the stream has no room within `patience`, or a signal comes first.
    fn state_of(stream: &impl AsFd, patience: Timespec) -> PollFlags {
        let mut watched = [PollFd::new(stream, PollFlags::OUT)];
        match poll(&mut watched, Some(&patience)) {
            Ok(_) | Err(rustix::io::Errno::INTR) => watched[0].revents(),
            Err(_) => PollFlags::OUT,
        }
    }
}

#[cfg(not(unix))]
pub fn write_all(mut stream: impl Write, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(bytes).and_then(|()| stream.flush())
}

#[cfg(not(unix))]
pub fn has_reader() -> bool {
    true
}
