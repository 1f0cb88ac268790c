//! Packages, repositories, checkouts and images, with the real programs on lab hosts.

mod apt;
mod checkouts;
mod images;
mod other_managers;
mod touches;
mod upgrades;
mod web_server;

use kst_testkit::lab::{Host, Lab};
use kst_testkit::{Project, eventually};

/// A light host named `h`.
fn host() -> (Host, Project) {
    let lab = Lab::new();
    (lab.light_host("h"), Project::in_lab(&lab))
}

/// Makes a signing key on the host, and gives its public half.
fn signing_key(host: &Host) -> String {
    host.sh(
        "gpg --batch --passphrase '' --quick-generate-key lab@example.com ed25519 sign 2>/dev/null
         gpg --armor --export",
    )
}

/// Has another process hold the lock on a file until /go exists.
fn hold_lock(host: &Host, path: &str) {
    let holder = "import fcntl, os, sys, time\n\
                  lock = open(sys.argv[1], 'w')\n\
                  fcntl.lockf(lock, fcntl.LOCK_EX)\n\
                  open('/locked', 'w')\n\
                  while not os.path.exists('/go'): time.sleep(0.05)";
    host.write("/holder.py", holder);
    host.sh(&format!(
        "setsid -f python3 /holder.py {path} </dev/null >/dev/null 2>&1"
    ));
    eventually("the lock is held", || host.exists("/locked"));
}
