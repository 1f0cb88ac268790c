//! Who is on a lab's network: addresses, host keys, and the files that list them.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Outcome;

const FIRST_HOST: u16 = 11;

pub(super) struct Directory {
    path: PathBuf,
    names: Vec<String>,
    ssh_blocks: String,
}

/// The address of the host with this number, as `scripts/boot` assigns it.
pub(super) fn address(number: u16) -> Ipv4Addr {
    let [high, low] = number.to_be_bytes();
    Ipv4Addr::new(10, 77, high, low)
}

impl Directory {
    pub fn new(path: &Path) -> Directory {
        let directory = Directory {
            path: path.to_owned(),
            names: Vec::new(),
            ssh_blocks: String::new(),
        };
        directory.write_ssh_config();
        directory
    }

    /// Gives each name a number and a host key, and tells everyone.
    pub fn add(&mut self, names: &[&str]) -> Range<u16> {
        let first = self.next_number();
        for name in names {
            assert!(
                self.names.iter().all(|known| known != name),
                "the lab already has a host {name}"
            );
            self.names.push((*name).to_owned());
        }
        let numbers = first..self.next_number();

        let new_lines = self.hosts_lines(first);
        append(&self.path.join("etc_hosts"), &new_lines);
        (FIRST_HOST..first).for_each(|number| self.tell(number, &new_lines));

        let all = format!(
            "127.0.0.1 localhost\n::1 localhost\n{} lab\n{}",
            address(1),
            self.hosts_lines(FIRST_HOST)
        );
        for (name, number) in names.iter().zip(numbers.clone()) {
            let own = self.own(number);
            fs::create_dir(&own).unwrap();
            fs::write(own.join("etc_hosts"), &all).unwrap();
            let key = own.join("ssh_host_ed25519_key");
            let mut keygen = Command::new("ssh-keygen");
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-C", "", "-f"]);
            Outcome::of(keygen.arg(&key), b"").unwrap();
            let public = fs::read_to_string(key.with_extension("pub")).unwrap();
            let line = format!("{},{} {public}", name.to_lowercase(), address(number));
            append(&self.path.join("known_hosts"), &line);
        }
        self.write_ssh_config();
        numbers
    }

    /// Where a host's files wait for its first boot, and its log goes.
    pub fn own(&self, number: u16) -> PathBuf {
        self.path.join(format!("hosts/{number}"))
    }

    pub fn configure_ssh(&mut self, blocks: &str) {
        self.ssh_blocks.insert_str(0, &format!("{blocks}\n"));
        self.write_ssh_config();
    }

    fn next_number(&self) -> u16 {
        FIRST_HOST + u16::try_from(self.names.len()).unwrap()
    }

    fn numbered(&self) -> impl Iterator<Item = (&String, u16)> {
        self.names.iter().zip(FIRST_HOST..)
    }

    fn hosts_lines(&self, from: u16) -> String {
        (self.numbered().filter(|(_, number)| *number >= from))
            .map(|(name, number)| format!("{} {name}\n", address(number)))
            .collect()
    }

    /// Appends to a host's own /etc/hosts, which tests may have edited.
    fn tell(&self, number: u16, lines: &str) {
        let own = self.own(number);
        append(&own.join("etc_hosts"), lines);
        // `root` is a link to the files of a host that is running.
        if own.join("root/etc/hosts").exists() {
            append(&own.join("root/etc/hosts"), lines);
        }
    }

    fn write_ssh_config(&self) {
        let mut config = self.ssh_blocks.clone();
        for (name, number) in self.numbered() {
            config += &format!("Host {name}\n  HostName {}\n", address(number));
        }
        // The default key exchange of some versions costs more than the rest of a login.
        config += &format!(
            "Host *
  User root
  IdentityFile {path}/id_ed25519
  IdentitiesOnly yes
  IdentityAgent none
  PreferredAuthentications publickey
  UserKnownHostsFile {path}/known_hosts
  GlobalKnownHostsFile /dev/null
  StrictHostKeyChecking yes
  UpdateHostKeys no
  KexAlgorithms curve25519-sha256
",
            path = self.path.display()
        );
        let draft = self.path.join("ssh_config.new");
        fs::write(&draft, config).unwrap();
        fs::rename(draft, self.path.join("ssh_config")).unwrap();
    }
}

fn append(path: &Path, text: &str) {
    let mut file = OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)
        .unwrap();
    file.write_all(text.as_bytes()).unwrap();
}
