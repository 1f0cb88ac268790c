//! A way into a lab host on which the test starts sshd itself, as inetd would. So it can watch all that a login
//! starts, and cut the connection.

use std::fs::File;
use std::io::{Read, Seek};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::process::{Child, Stdio};

use kst_testkit::lab::Host;
use kst_testkit::{Outcome, Project};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

pub struct Doorway {
    pub host: Host,
    pub project: Project,
    listener: TcpListener,
}

/// One kst command that is under way.
pub struct Run {
    command: String,
    controller: Child,
    output: [File; 2],
    login: Option<(TcpStream, Child)>,
}

impl Doorway {
    pub fn new(host: Host) -> Self {
        let (lab, name) = (host.lab(), host.name());
        let listener = lab.listen();
        let (address, port) = (lab.address(), listener.local_addr().unwrap().port());
        lab.configure_ssh(&format!(
            "Host {name}\n  HostName {address}\n  Port {port}\n  HostKeyAlias {name}"
        ));
        Self {
            project: Project::in_lab(lab),
            host,
            listener,
        }
    }

    /// Returns when kst has connected, or has ended without.
    pub fn start(&self, arguments: &[&str]) -> Run {
        let output = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let mut kst = self.project.command(arguments);
        kst.stdin(Stdio::null())
            .stdout(output[0].try_clone().unwrap())
            .stderr(output[1].try_clone().unwrap());
        let mut run = Run {
            command: arguments.join(" "),
            controller: kst.spawn().unwrap(),
            output,
            login: None,
        };
        let a_moment = Timespec {
            tv_sec: 0,
            tv_nsec: 20_000_000,
        };
        while run.login.is_none() && !run.has_ended() {
            if poll(
                &mut [PollFd::new(&self.listener, PollFlags::IN)],
                Some(&a_moment),
            ) == Ok(1)
            {
                run.login = Some(self.admit());
            }
        }
        run
    }

    pub fn kst(&self, arguments: &[&str]) -> Outcome {
        self.start(arguments).finish()
    }

    fn admit(&self) -> (TcpStream, Child) {
        let (link, _) = self.listener.accept().unwrap();
        link.set_nodelay(true).unwrap();
        let end = || OwnedFd::from(link.try_clone().unwrap());
        let mut sshd = self.host.command("/usr/sbin/sshd");
        sshd.args(["-i", "-q", "-o", "UsePAM=no"])
            .stdin(end())
            .stdout(end())
            .stderr(Stdio::null());
        (link, sshd.spawn().unwrap())
    }
}

impl Run {
    pub fn has_ended(&mut self) -> bool {
        self.controller.try_wait().unwrap().is_some()
    }

    pub fn kill_controller(&mut self) {
        self.controller.kill().unwrap();
    }

    pub fn cut_link(&self) {
        // It fails if both ends have hung up already.
        _ = self
            .login
            .as_ref()
            .expect("kst has connected")
            .0
            .shutdown(Shutdown::Both);
    }

    pub fn finish(mut self) -> Outcome {
        let code = self.controller.wait().unwrap().code();
        if let Some((_, mut sshd)) = self.login {
            sshd.wait().unwrap();
        }
        let [stdout, stderr] = self.output.map(|mut file| {
            let mut text = String::new();
            file.rewind()
                .and_then(|()| file.read_to_string(&mut text))
                .unwrap();
            text
        });
        Outcome {
            command: self.command,
            code,
            stdout,
            stderr,
        }
    }
}
