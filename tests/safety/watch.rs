//! Holds processes at chosen system calls, so that a test needs no hook in kst to stop it at an exact point.
//!
//! A seccomp filter hands the calls to the test. It binds one thread of the test and all that this thread starts.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::mpsc;

use libc::{c_long, pid_t, sock_filter};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Opening a file in a way that can create or empty it.
    Create,
    Write,
    Rename,
    /// Any other change to a file system.
    Alter,
    Execute,
}

const ACTIONS: &[(Action, &[c_long])] = &[
    (Action::Create, &[libc::SYS_openat]),
    (Action::Write, &[libc::SYS_write]),
    (Action::Rename, &[libc::SYS_renameat2]),
    (
        Action::Alter,
        &[
            libc::SYS_mkdirat,
            libc::SYS_unlinkat,
            libc::SYS_symlinkat,
            libc::SYS_linkat,
        ],
    ),
    (
        Action::Alter,
        &[
            libc::SYS_fchmod,
            libc::SYS_fchmodat,
            libc::SYS_fchown,
            libc::SYS_fchownat,
        ],
    ),
    (
        Action::Alter,
        &[libc::SYS_ftruncate, libc::SYS_copy_file_range],
    ),
    (Action::Execute, &[libc::SYS_execve]),
    #[cfg(target_arch = "x86_64")]
    (Action::Create, &[libc::SYS_open]),
    #[cfg(target_arch = "x86_64")]
    (Action::Rename, &[libc::SYS_rename, libc::SYS_renameat]),
    #[cfg(target_arch = "x86_64")]
    (
        Action::Alter,
        &[
            libc::SYS_mkdir,
            libc::SYS_rmdir,
            libc::SYS_unlink,
            libc::SYS_symlink,
            libc::SYS_link,
        ],
    ),
    #[cfg(target_arch = "x86_64")]
    (
        Action::Alter,
        &[libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown],
    ),
];

/// How long the watched processes may all be silent.
const PATIENCE: Timespec = Timespec {
    tv_sec: 180,
    tv_nsec: 0,
};

/// A system call that has not happened yet. What is asked of it comes back empty if its process has died meanwhile.
pub struct Call {
    pub action: Action,
    thread: u32,
    arguments: [u64; 6],
}

pub enum Ruling {
    Proceed,
    Fail(i32),
}

/// Runs `work`, and asks `rule` before each of these actions by it or by a process that it starts. Returns once all
/// those processes have ended.
pub fn watch<T: Send>(
    actions: &[Action],
    work: impl FnOnce() -> T + Send,
    mut rule: impl FnMut(&Call) -> Ruling,
) -> T {
    let (sender, receiver) = mpsc::channel();
    std::thread::scope(|scope| {
        let worker = scope.spawn(move || {
            sender.send(install(&mut filter(actions))).unwrap();
            work()
        });
        let listener = receiver.recv().unwrap();
        while awaits_call(&listener) {
            answer(&listener, &mut rule);
        }
        worker
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn filter(actions: &[Action]) -> Vec<sock_filter> {
    let instruction = |code: u32, k: u32, jt: u8, jf: u8| sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    };
    let load = |offset: usize| {
        instruction(
            libc::BPF_LD | libc::BPF_W | libc::BPF_ABS,
            offset as u32,
            0,
            0,
        )
    };
    let skip_unless = |test, operand, count| instruction(libc::BPF_JMP | test, operand, 0, count);
    let hold = instruction(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0, 0);
    let allow = instruction(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0);

    let mut program = vec![load(std::mem::offset_of!(libc::seccomp_data, nr))];
    for (action, numbers) in ACTIONS
        .iter()
        .filter(|(action, _)| actions.contains(action))
    {
        for &number in *numbers {
            let mut body = vec![hold];
            if *action == Action::Create {
                let place = if number == libc::SYS_openat { 2 } else { 1 };
                let flags = load(std::mem::offset_of!(libc::seccomp_data, args) + 8 * place);
                body = vec![
                    flags,
                    skip_unless(libc::BPF_JSET, (libc::O_CREAT | libc::O_TRUNC) as u32, 1),
                    hold,
                    allow,
                ];
            }
            program.push(skip_unless(libc::BPF_JEQ, number as u32, body.len() as u8));
            program.extend(body);
        }
    }
    program.push(allow);
    program
}

fn install(filter: &mut [sock_filter]) -> OwnedFd {
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the program outlives the call, which copies it.
    let listener = unsafe {
        libc::syscall(
            libc::SYS_seccomp,
            libc::SECCOMP_SET_MODE_FILTER,
            flags,
            &program,
        )
    };
    assert!(
        listener >= 0,
        "cannot watch system calls: {}",
        io::Error::last_os_error()
    );
    // SAFETY: the descriptor is new, and nothing else owns it.
    unsafe { OwnedFd::from_raw_fd(listener as i32) }
}

/// False once nothing is left to watch.
fn awaits_call(listener: &OwnedFd) -> bool {
    let mut polled = [PollFd::new(listener, PollFlags::IN)];
    let ready = rustix::io::retry_on_intr(|| poll(&mut polled, Some(&PATIENCE))).unwrap();
    assert!(ready > 0, "a watched process hangs");
    !polled[0].revents().contains(PollFlags::HUP)
}

/// Either request fails if the caller has been killed, and then needs no answer.
fn answer(listener: &OwnedFd, rule: &mut impl FnMut(&Call) -> Ruling) {
    // SAFETY: the structure is all integers, and the kernel wants it zeroed.
    let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: the request fills a structure of this type.
    if unsafe {
        libc::ioctl(
            listener.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_RECV,
            &mut notice,
        )
    } != 0
    {
        return;
    }
    let &(action, _) = ACTIONS
        .iter()
        .find(|(_, numbers)| numbers.contains(&notice.data.nr.into()))
        .unwrap();
    let (error, flags) = match rule(&Call {
        action,
        thread: notice.pid,
        arguments: notice.data.args,
    }) {
        Ruling::Proceed => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
        Ruling::Fail(error) => (-error, 0),
    };
    let response = libc::seccomp_notif_resp {
        id: notice.id,
        val: 0,
        error,
        flags,
    };
    // SAFETY: the request reads a structure of this type.
    unsafe {
        libc::ioctl(
            listener.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_SEND,
            &response,
        )
    };
}

impl Call {
    fn about(&self, topic: &str) -> PathBuf {
        format!("/proc/{}/{topic}", self.thread).into()
    }

    /// The name of the process. A child has its parent's until it executes a program.
    pub fn program(&self) -> String {
        fs::read_to_string(self.about("comm"))
            .unwrap_or_default()
            .trim()
            .into()
    }

    pub fn process(&self) -> Option<pid_t> {
        let status = fs::read_to_string(self.about("status")).ok()?;
        status
            .lines()
            .find_map(|line| line.strip_prefix("Tgid:"))?
            .trim()
            .parse()
            .ok()
    }

    /// Whether the process belongs to the machine rather than to a lab host.
    pub fn is_on_controller(&self) -> bool {
        fs::read_link(self.about("ns/pid")).ok() == fs::read_link("/proc/self/ns/pid").ok()
    }

    /// The regular file of a write.
    pub fn file(&self) -> Option<PathBuf> {
        let descriptor = self.about(&format!("fd/{}", self.arguments[0]));
        descriptor
            .is_file()
            .then(|| fs::read_link(descriptor).ok())?
    }

    /// Whether a write goes to the standard output or error.
    pub fn is_output(&self) -> bool {
        matches!(self.arguments[0], 1 | 2)
    }

    /// The data of a write.
    pub fn data(&self) -> Vec<u8> {
        self.memory(self.arguments[1], self.arguments[2] as usize)
    }

    /// The arguments of the program that is to be executed.
    pub fn argv(&self) -> Vec<String> {
        let pointer = |place: u64| {
            self.memory(self.arguments[1] + 8 * place, 8)
                .try_into()
                .map(u64::from_ne_bytes)
        };
        (0..)
            .map_while(|place| pointer(place).ok().filter(|address| *address != 0))
            .map(|at| self.text(at))
            .collect()
    }

    fn text(&self, address: u64) -> String {
        let mut bytes = Vec::new();
        loop {
            let part = self.memory(address + bytes.len() as u64, 256);
            let length = part
                .iter()
                .position(|byte| *byte == 0)
                .unwrap_or(part.len());
            bytes.extend(&part[..length]);
            if length < 256 {
                return String::from_utf8_lossy(&bytes).into();
            }
        }
    }

    fn memory(&self, address: u64, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let read =
            File::open(self.about("mem")).and_then(|memory| memory.read_at(&mut bytes, address));
        bytes.truncate(read.unwrap_or(0));
        bytes
    }
}
