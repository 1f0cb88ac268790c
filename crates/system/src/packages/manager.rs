//! What each package manager is told, and how it names things.

use kst_core::AbsPath;
use kst_host::Command;

/// Without Pattern-Only, apt reads an unknown name with a dot in it as a regular expression.
pub(super) const APT_OPTIONS: [&str; 6] = [
    "-qy",
    "--allow-change-held-packages",
    "-oAPT::Cmd::Pattern-Only=true",
    "-oDpkg::Use-Pty=0",
    "-oDpkg::Options::=--force-confdef",
    "-oDpkg::Options::=--force-confold",
];

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Manager {
    Apt,
    Dnf,
    Yum,
    Zypper,
    Apk,
    Pacman,
    Pip { venv: Option<AbsPath> },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Install,
    /// Fails rather than remove the packages that conflict with these. Only apt would.
    InstallAlone,
    /// For a package that dpkg has left half installed, which apt otherwise takes to be there.
    Reinstall,
    /// Takes nothing else along, and leaves new packages to go with those that need them.
    Upgrade,
    Remove,
    /// The configuration files of a removed package. Only dpkg keeps them.
    Purge,
    /// Fails rather than remove the packages that need these.
    RemoveAlone,
    Hold,
    Release,
}

impl Manager {
    pub const SYSTEM: [Self; 6] = [
        Self::Apt,
        Self::Dnf,
        Self::Yum,
        Self::Zypper,
        Self::Apk,
        Self::Pacman,
    ];

    pub fn name(&self) -> &'static str {
        match self {
            Self::Apt => "apt",
            Self::Dnf => "dnf",
            Self::Yum => "yum",
            Self::Zypper => "zypper",
            Self::Apk => "apk",
            Self::Pacman => "pacman",
            Self::Pip { .. } => "pip",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::SYSTEM
            .into_iter()
            .find(|manager| manager.name() == name)
    }

    pub fn can_hold(&self) -> bool {
        matches!(self, Self::Apt | Self::Dnf | Self::Yum | Self::Zypper)
    }

    /// The one spelling of a package's name.
    pub fn canonical(&self, name: &str) -> String {
        match self {
            Self::Pip { .. } => name
                .to_lowercase()
                .split(['-', '_', '.'])
                .filter(|part| !part.is_empty())
                .collect::<Vec<_>>()
                .join("-"),
            _ => name.into(),
        }
    }

    /// Whether an installed version is the wanted one. That may end in `*`, and but for apt's may omit the release.
    pub fn fits(&self, installed: &str, wanted: &str) -> bool {
        let (mut bare, mut upstream) = (installed, installed);
        if *self != Self::Apt {
            bare = installed
                .split_once(':')
                .map_or(installed, |(_epoch, rest)| rest);
            upstream = bare
                .rsplit_once('-')
                .map_or(bare, |(upstream, _release)| upstream);
        }
        // To pip, 1.0 is 1.0.0.
        let padded = matches!(self, Self::Pip { .. })
            && installed.trim_end_matches(".0") == wanted.trim_end_matches(".0");
        // Asked for `1.2.*`, these two may well install 1.2.
        let takes_stem = matches!(self, Self::Pip { .. } | Self::Apk);
        match wanted.strip_suffix('*') {
            Some(start) if takes_stem && start.strip_suffix('.') == Some(upstream) => true,
            Some(start) => installed.starts_with(start) || bare.starts_with(start),
            None => padded || [installed, bare, upstream].contains(&wanted),
        }
    }

    /// How to ask for a package in a version.
    pub fn request(&self, name: &str, version: Option<&str>) -> String {
        let Some(version) = version else {
            return name.into();
        };
        match self {
            Self::Dnf | Self::Yum => format!("{name}-{version}"),
            Self::Apk if !version.contains("-r") => {
                format!("{name}~{}", version.trim_end_matches(['*', '.']))
            }
            Self::Pip { .. } => format!("{name}=={version}"),
            _ => format!("{name}={version}"),
        }
    }

    pub(super) fn python(venv: Option<&AbsPath>) -> String {
        venv.map_or("python3".into(), |venv| venv.join("bin/python").to_string())
    }

    /// What brings the list of available packages up to date, where installing does not do that itself.
    pub(super) fn refresh(&self) -> Option<Command> {
        Some(match self {
            Self::Apt => Command::tool(["apt-get", "-q", "update"]),
            Self::Yum => Command::tool(["yum", "-q", "clean", "expire-cache"]),
            Self::Zypper => Command::tool([
                "zypper",
                "--non-interactive",
                "--gpg-auto-import-keys",
                "refresh",
            ]),
            // Refreshing without upgrading breaks an Arch system, so only one that has no lists yet gets them.
            Self::Pacman => Command::tool([
                "sh",
                "-c",
                "ls /var/lib/pacman/sync/*.db >/dev/null 2>&1 || pacman -Sy --noconfirm",
            ]),
            Self::Dnf | Self::Apk | Self::Pip { .. } => return None,
        })
    }

    /// The command, to which the packages are appended. It asks no question.
    pub(super) fn command(&self, verb: Verb) -> Command {
        let words = match (self, verb) {
            (Self::Apt, Verb::Install) => "install --allow-downgrades",
            (Self::Apt, Verb::InstallAlone) => "install --allow-downgrades --no-remove",
            (Self::Apt, Verb::Reinstall) => "install --reinstall --no-remove",
            (Self::Apt, Verb::Upgrade) => "install --no-remove --no-install-recommends --mark-auto",
            (_, Verb::Purge) => return unattended(Command::tool(["dpkg", "--purge"])),
            (_, Verb::InstallAlone | Verb::Reinstall | Verb::Upgrade) => {
                return self.command(Verb::Install);
            }
            (Self::Apt, Verb::Hold) => return Command::tool(["apt-mark", "hold"]),
            (Self::Apt, Verb::Release) => return Command::tool(["apt-mark", "unhold"]),
            // A removal that dpkg refuses would still be noted as wanted, so it is tried out first.
            (Self::Apt, Verb::RemoveAlone) => {
                let script = r#"dpkg --no-act --remove "$@" >/dev/null && exec dpkg --remove "$@""#;
                return unattended(Command::tool(["sh", "-c", script, "dpkg"]));
            }
            (Self::Dnf | Self::Yum | Self::Zypper, Verb::RemoveAlone) => {
                return Command::tool(["rpm", "--erase"]);
            }
            (Self::Dnf, Verb::Install) => "--refresh install",
            (Self::Dnf | Self::Yum, Verb::Hold) => "versionlock add",
            (Self::Dnf | Self::Yum, Verb::Release) => "versionlock delete",
            (Self::Zypper, Verb::Install) => "install --oldpackage --auto-agree-with-licenses",
            (Self::Zypper, Verb::Hold) => "addlock",
            (Self::Zypper, Verb::Release) => "removelock",
            (Self::Apk, Verb::Install) => "add --update-cache",
            (Self::Apk, _) => "del",
            (Self::Pacman, Verb::Install) => "-S --needed",
            (Self::Pacman, _) => "-R",
            (Self::Pip { .. }, Verb::Remove | Verb::RemoveAlone) => "uninstall --yes",
            (_, Verb::Install) => "install",
            _ => "remove",
        };
        self.program().args(words.split(' '))
    }

    /// Whether an exit code leaves it to the database to say how a transaction went.
    pub(super) fn accepts(&self, code: i32) -> bool {
        // zypper asks for a reboot or for its own restart, or has skipped a repository that is down.
        code == 0 || *self == Self::Zypper && matches!(code, 102 | 103 | 106)
    }

    fn program(&self) -> Command {
        match self {
            Self::Apt => unattended(Command::tool(["apt-get"]).args(APT_OPTIONS)),
            Self::Dnf | Self::Yum => {
                Command::tool([self.name(), "-y", "--setopt=exit_on_lock=True"])
            }
            Self::Zypper => Command::tool(["zypper", "--non-interactive", "--no-refresh"]),
            Self::Apk => Command::tool(["apk", "--no-progress"]),
            Self::Pacman => Command::tool(["pacman", "--noconfirm", "--noprogressbar"]),
            Self::Pip { venv } => Command::new([
                &Self::python(venv.as_ref()),
                "-m",
                "pip",
                "--no-input",
                "--disable-pip-version-check",
            ]),
        }
    }
}

/// Keeps Debian's tools from asking, and from restarting services on their own.
pub(super) fn unattended(command: Command) -> Command {
    command
        .env("DEBIAN_FRONTEND", "noninteractive")
        .env("APT_LISTCHANGES_FRONTEND", "none")
        .env("NEEDRESTART_MODE", "l")
}
