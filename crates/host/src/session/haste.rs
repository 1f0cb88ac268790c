//! Spares a login two waits of 40 ms each.
//!
//! OpenSSH turns Nagle's algorithm off only once a session runs. Until then each end once holds a small packet back for
//! an acknowledgement that the other end is delaying. No option of ssh changes that, so kst sets it on the socket of its
//! own child. Where the system forbids that, or a proxy has the socket, the login takes its usual time.

use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::io::Errno;
use rustix::net::sockopt::{set_tcp_nodelay, set_tcp_quickack};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

/// The kernel goes back to delaying acknowledgements by itself, so it is told again this often.
const INTERVAL: Duration = Duration::from_millis(3);
/// A login that takes longer waits for something else.
const LONGEST: Duration = Duration::from_secs(2);
/// ssh's socket is its first descriptor, unless a name service has opened some before.
const DESCRIPTORS: std::ops::Range<i32> = 3..8;

/// With more logins at once the processor is the limit, and this would only add to its work.
static AT_ONCE: Semaphore = Semaphore::const_new(8);

/// To be dropped when the login is done.
pub async fn hasten(ssh: Pid) {
    let (Ok(_turn), Ok(ssh)) = (AT_ONCE.try_acquire(), pidfd_open(ssh, PidfdFlags::empty())) else {
        return;
    };
    let started = Instant::now();
    while started.elapsed() < LONGEST && acknowledge_at_once(&ssh).is_ok() {
        sleep(INTERVAL).await;
    }
}

/// Keeps no descriptor, which would hold a connection open that ssh has given up.
fn acknowledge_at_once(ssh: &OwnedFd) -> Result<(), Errno> {
    for number in DESCRIPTORS {
        match pidfd_getfd(ssh, number, PidfdGetfdFlags::empty()) {
            Ok(socket) if set_tcp_nodelay(&socket, true).is_ok() => {
                return set_tcp_quickack(&socket, true);
            }
            Ok(_) | Err(Errno::BADF) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
