//! The declarations and the events that [`super::sequences`] draws from.
//!
//! `/srv/t` has the directories `a`, `b` and `vol`. `la` and `a/lb` are links to `a` and `b`, and `cur` to either.
//! `a` is also mounted at `ma`, and `vol` at `b/m`.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

/// What a declaration lets kst take away.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Nothing,
    /// The files that it names.
    Named,
    /// What is below its path and has no owner.
    Strays,
    /// Everything below its path.
    All,
}

#[derive(Debug, Clone)]
pub struct Declaration {
    pub text: String,
    pub path: String,
    /// Patterns for the shell.
    pub files: Vec<String>,
    pub takes: Takes,
}

impl Declaration {
    pub fn is_present(&self) -> bool {
        !self.text.contains("absent")
    }

    pub fn has_members(&self) -> bool {
        self.text.starts_with("tree") || self.text.starts_with("archive")
    }
}

/// The text, the files that it names, and what it takes. `@` stands for the path.
type Form = (&'static str, &'static [&'static str], Takes);

const MEMBERS: &[&str] = &["@/x.ini", "@/s/y.ini"];

const SWEEPS: &[Form] = &[
    (r#"dir "@" { purge = true }"#, &[], Takes::Strays),
    (
        r#"dir "@" { purge = true, recurse = true, mode = "u=rwX,go=rX" }"#,
        &[],
        Takes::Strays,
    ),
    (
        r#"dir "@" { ensure = "absent", force = true }"#,
        &[],
        Takes::All,
    ),
    (
        r#"tree "@" { source = "source", purge = true }"#,
        MEMBERS,
        Takes::Strays,
    ),
    (
        r#"tree "@" { source = "source", purge = true, ensure = "absent" }"#,
        MEMBERS,
        Takes::All,
    ),
];

const DIRECTORIES: &[Form] = &[
    (r#"dir "@" {}"#, &[], Takes::Nothing),
    (r#"tree "@" { source = "source" }"#, MEMBERS, Takes::Nothing),
    (
        r#"tree "@" { source = "source", ensure = "absent" }"#,
        MEMBERS,
        Takes::Named,
    ),
    (
        r#"archive "@" { source = "whole.tar" }"#,
        MEMBERS,
        Takes::Nothing,
    ),
    (
        r#"archive "@" { source = "part.tar" }"#,
        &["@/x.ini"],
        Takes::Nothing,
    ),
    (
        r#"git "@/co" { url = "/srv/origin" }"#,
        &["@/co/.git/HEAD"],
        Takes::Nothing,
    ),
];

const FILES: &[Form] = &[
    (
        r#"file "@" { content = "x = 1\n" }"#,
        &["@"],
        Takes::Nothing,
    ),
    (
        r#"file "@" { source = "source/x.ini" }"#,
        &["@"],
        Takes::Nothing,
    ),
    (
        r#"file "@" { content = "", replace = false }"#,
        &["@"],
        Takes::Nothing,
    ),
    (r#"file "@" { ensure = "absent" }"#, &["@"], Takes::Named),
    (
        r#"link "@" { target = "/srv/target", force = true }"#,
        &["@"],
        Takes::Named,
    ),
    (r#"download "@" { url = vars.url }"#, &["@"], Takes::Nothing),
    (
        r#"line "@" { path = "@", line = "z = 1", create = true }"#,
        &["@"],
        Takes::Nothing,
    ),
    (
        r#"block "@" { path = "@", content = "; note", create = true }"#,
        &["@"],
        Takes::Nothing,
    ),
    (
        r#"setting "@" { path = "@", key = ["w"], value = 5 }"#,
        &["@"],
        Takes::Nothing,
    ),
    (
        r#"ca "@" { common_name = "ca", cert = "@.ca", key = "@.ca-key" }"#,
        &["@.ca", "@.ca-key"],
        Takes::Nothing,
    ),
    (
        r#"cert "@" { common_name = "c", cert = "@.crt", key = "@.key" }"#,
        &["@.crt", "@.key"],
        Takes::Nothing,
    ),
    (
        r#"keypair "@" { key = "@.pair", public = "@.pub" }"#,
        &["@.pair", "@.pub"],
        Takes::Nothing,
    ),
    (
        r#"kubeconfig "@.conf" { server = "https://127.0.0.1:6443", token = "t" }"#,
        &["@.conf"],
        Takes::Nothing,
    ),
];

/// The kinds that choose their own paths, each with the directory of its file.
const SYSTEM: &[(&str, Form)] = &[
    (
        "/home/u/.ssh",
        (
            r#"user "u" { authorized_keys = [read("key.pub")] }"#,
            &["@/authorized_keys"],
            Takes::Nothing,
        ),
    ),
    (
        "/usr/local/share/ca-certificates",
        (
            r#"trust "t" { pem = read("anchor.crt") }"#,
            &["@/kst-t.*"],
            Takes::Nothing,
        ),
    ),
    (
        "/etc/sysctl.d",
        (
            r#"sysctl "net.core.somaxconn" { value = 999 }"#,
            &["@/*somaxconn*"],
            Takes::Nothing,
        ),
    ),
    (
        "/etc/modules-load.d",
        (r#"kernel_module "tun" {}"#, &["@/*tun*"], Takes::Nothing),
    ),
    (
        "/etc/kst/firewall.d",
        (
            r#"firewall "web" { port = 80 }"#,
            &["@/*.nft"],
            Takes::Nothing,
        ),
    ),
    (
        "/etc/apt/sources.list.d",
        (
            r#"repository "r" { url = "file:/srv/apt" }"#,
            &["@/r.sources"],
            Takes::Nothing,
        ),
    ),
    (
        "/etc/systemd/system/ssh.service.d",
        (
            r#"service "ssh" { overrides = { Unit = { Description = "sshd" } } }"#,
            &["@/kst.conf"],
            Takes::Nothing,
        ),
    ),
];

const SPELLINGS: &[&str] = &["a", "b", "la", "ma", "cur", "a/lb", "b/m", "vol"];

fn declare(path: &str, (text, files, takes): Form) -> Declaration {
    let files = files.iter().map(|file| file.replace('@', path)).collect();
    Declaration {
        text: text.replace('@', path),
        path: path.into(),
        files,
        takes,
    }
}

fn directory() -> impl Strategy<Value = String> {
    (select(SPELLINGS), select(&["", "", "/s"][..]))
        .prop_map(|(top, below)| format!("/srv/t/{top}{below}"))
}

fn file() -> impl Strategy<Value = String> {
    (directory(), select(&["x.ini", "y.ini"][..]))
        .prop_map(|(directory, name)| format!("{directory}/{name}"))
}

fn declaration() -> impl Strategy<Value = Declaration> {
    prop_oneof![
        4 => (directory(), select(SWEEPS)).prop_map(|(path, form)| declare(&path, form)),
        3 => (directory(), select(DIRECTORIES)).prop_map(|(path, form)| declare(&path, form)),
        8 => (file(), select(FILES)).prop_map(|(path, form)| declare(&path, form)),
        2 => select(SYSTEM).prop_map(|(path, form)| declare(path, form)),
        2 => select(SYSTEM).prop_map(|(path, _)| declare(path, SWEEPS[0])),
    ]
}

#[derive(Debug, Clone)]
pub enum Event {
    /// The project keeps those of its declarations that `keeps` says, gains the new ones, and converges.
    Converge {
        project: usize,
        keeps: Vec<bool>,
        new: Vec<Declaration>,
        prunes: bool,
    },
    RollBack,
    /// Someone writes to a file, which may exist.
    Write(String),
    /// `cur` gets this target.
    Point(&'static str),
}

fn event() -> impl Strategy<Value = Event> {
    let converge = (
        0..2_usize,
        vec(any::<bool>(), 8),
        vec(declaration(), 0..5),
        any::<bool>(),
    );
    prop_oneof![
        8 => converge.prop_map(|(project, keeps, new, prunes)| Event::Converge { project, keeps, new, prunes }),
        2 => Just(Event::RollBack),
        3 => file().prop_map(Event::Write),
        1 => select(&["a", "b"][..]).prop_map(Event::Point),
    ]
}

/// It starts with some foreign files.
pub fn sequence() -> impl Strategy<Value = Vec<Event>> {
    (vec(file().prop_map(Event::Write), 2..6), vec(event(), 14))
        .prop_map(|(start, rest)| [start, rest].concat())
}
