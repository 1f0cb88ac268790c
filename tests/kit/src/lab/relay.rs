//! Slow links to a host's sshd: one that delays, and one that counts round trips.

use std::fs;
use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use super::{Host, Lab};

impl Host {
    /// A port of [`Lab::address`] that leads to this host's sshd, with every byte half of `round_trip` late.
    pub fn delayed_port(&self, round_trip: Duration) -> u16 {
        let (listener, sshd) = (self.lab().listen(), (self.address(), 22));
        let port = listener.local_addr().unwrap().port();
        let relay = move || {
            for near in listener.incoming().flatten() {
                thread::spawn(move || {
                    // What TCP's own handshake would take.
                    thread::sleep(round_trip);
                    let Ok(far) = TcpStream::connect(sshd) else {
                        return;
                    };
                    thread::scope(|scope| {
                        scope.spawn(|| delay(&near, &far, round_trip / 2));
                        delay(&far, &near, round_trip / 2);
                    });
                });
            }
        };
        self.lab().within(|| drop(thread::spawn(relay)));
        port
    }
}

fn delay(mut from: &TcpStream, mut to: &TcpStream, by: Duration) {
    let (sent, under_way) = mpsc::channel::<(Instant, Vec<u8>)>();
    let _ = to.set_nodelay(true);
    thread::scope(|scope| {
        scope.spawn(move || {
            for (due, bytes) in under_way {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                let _ = to.write_all(&bytes);
            }
            let _ = to.shutdown(Shutdown::Write);
        });
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            acknowledge(from);
            let _ = sent.send((Instant::now() + by, buffer[..length].to_vec()));
        }
        drop(sent);
    });
}

/// A delayed acknowledgement would make the sender sit on its next small packet for 40 ms.
fn acknowledge(stream: &TcpStream) {
    let (on, size) = (
        1 as libc::c_int,
        size_of::<libc::c_int>() as libc::socklen_t,
    );
    // SAFETY: the pointer and the size are those of one live integer.
    unsafe {
        libc::setsockopt(
            stream.as_raw_fd(),
            libc::IPPROTO_TCP,
            libc::TCP_QUICKACK,
            (&raw const on).cast(),
            size,
        )
    };
}

/// A link so slow that computing takes no time beside it: bytes cross only when all of the lab has gone to sleep.
/// So its count of round trips does not depend on the machine's speed or load.
pub struct Lockstep {
    lab: Lab,
    listener: TcpListener,
    sshd: (std::net::Ipv4Addr, u16),
}

impl Lockstep {
    pub fn to(host: &Host) -> Lockstep {
        Lockstep {
            lab: host.lab().clone(),
            listener: host.lab().listen(),
            sshd: (host.address(), 22),
        }
    }

    /// On [`Lab::address`].
    pub fn port(&self) -> u16 {
        self.listener.local_addr().unwrap().port()
    }

    /// How many round trips pass until the one connection that `client` makes is closed.
    pub fn round_trips(&self, client: impl FnOnce() + Send) -> u32 {
        self.listener.set_nonblocking(true).unwrap();
        thread::scope(|scope| {
            let client = scope.spawn(client);
            let near = loop {
                match self.listener.accept() {
                    Ok((near, _)) => break near,
                    Err(_) => assert!(!client.is_finished(), "the client never connected"),
                }
                thread::sleep(Duration::from_millis(5));
            };
            let far = self.lab.within(|| TcpStream::connect(self.sshd)).unwrap();
            self.count_crossings(&near, &far).div_ceil(2)
        })
    }

    fn count_crossings(&self, near: &TcpStream, far: &TcpStream) -> u32 {
        let (mut up, mut down) = (Lane::new(near, far), Lane::new(far, near));
        let (cgroup, mut crossings) = (self.lab.shared.keeper.cgroup(), 0);
        while !up.closed {
            let spent = processor_time(cgroup);
            let busy = up.stir() | down.stir() | is_awake(cgroup);
            thread::sleep(Duration::from_millis(10));
            let busy = busy
                | up.stir()
                | down.stir()
                | is_awake(cgroup)
                | (processor_time(cgroup) != spent);
            if !busy && !up.closed {
                crossings += u32::from(up.release() | down.release());
                if down.closed && down.due.is_empty() {
                    break;
                }
            }
        }
        crossings
    }
}

/// One direction of a [`Lockstep`].
struct Lane<'a> {
    from: &'a TcpStream,
    to: &'a TcpStream,
    held: Vec<u8>,
    due: Vec<u8>,
    closed: bool,
}

impl<'a> Lane<'a> {
    fn new(from: &'a TcpStream, to: &'a TcpStream) -> Self {
        from.set_nonblocking(true)
            .and_then(|()| to.set_nodelay(true))
            .unwrap();
        Lane {
            from,
            to,
            held: Vec::new(),
            due: Vec::new(),
            closed: false,
        }
    }

    /// Takes in what was sent and hands on what is due. Tells whether anything moved.
    fn stir(&mut self) -> bool {
        let before = self.held.len();
        let read = self.from.read_to_end(&mut self.held);
        self.closed |= !read.is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        acknowledge(self.from);
        let written = self.to.write(&self.due).unwrap_or(0);
        self.due.drain(..written);
        self.held.len() > before || written > 0
    }

    fn release(&mut self) -> bool {
        let any = !self.held.is_empty();
        self.due.append(&mut self.held);
        any
    }
}

fn processor_time(cgroup: &Path) -> String {
    fs::read_to_string(cgroup.join("cpu.stat")).unwrap()
}

/// Whether any thread in this cgroup or below it runs, waits for a processor, or waits for the disk.
fn is_awake(cgroup: &Path) -> bool {
    let threads = fs::read_to_string(cgroup.join("cgroup.threads")).unwrap_or_default();
    let works = |thread: &str| {
        let stat =
            fs::read_to_string(format!("/proc/{thread}/task/{thread}/stat")).unwrap_or_default();
        stat.rsplit_once(") ")
            .is_some_and(|(_, fields)| fields.starts_with(['R', 'D']))
    };
    let mut below = fs::read_dir(cgroup).into_iter().flatten().flatten();
    threads.lines().any(works)
        || below.any(|entry| {
            entry.file_type().is_ok_and(|kind| kind.is_dir()) && is_awake(&entry.path())
        })
}
