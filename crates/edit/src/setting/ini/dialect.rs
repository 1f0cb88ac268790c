//! Where the programs that read INI files disagree.

use std::path::Path;

use crate::lines::{from, slice};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// The reader is not known.
    Generic,
    Git,
    Mysql,
    Php,
    /// `configparser` with its defaults.
    Python,
    Samba,
    Systemd,
}

const BLANKS: [char; 2] = [' ', '\t'];

const UNIT_EXTENSIONS: [&str; 18] = [
    "automount",
    "container",
    "desktop",
    "kube",
    "link",
    "mount",
    "netdev",
    "network",
    "nspawn",
    "path",
    "pod",
    "scope",
    "service",
    "slice",
    "socket",
    "swap",
    "timer",
    "volume",
];
const PYTHON_FILES: [&str; 9] = [
    ".coveragerc",
    ".flake8",
    ".pypirc",
    "alembic.ini",
    "mypy.ini",
    "pip.conf",
    "pytest.ini",
    "setup.cfg",
    "tox.ini",
];

impl Dialect {
    pub const NAMED: [(&str, Self); 7] = [
        ("generic", Self::Generic),
        ("git", Self::Git),
        ("mysql", Self::Mysql),
        ("php", Self::Php),
        ("python", Self::Python),
        ("samba", Self::Samba),
        ("systemd", Self::Systemd),
    ];

    /// The reader of a well-known file.
    pub fn of_file(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let extension = path
            .extension()
            .and_then(|extension| extension.to_str())
            .unwrap_or_default();
        let directories = || {
            path.ancestors()
                .skip(1)
                .filter_map(|directory| directory.file_name()?.to_str())
        };
        let is_php = |name: &str| {
            let version = name
                .strip_prefix("php")
                .map(|rest| rest.trim_end_matches(['.', 'd']));
            version.is_some_and(|version| {
                version == "-fpm" || version.chars().all(|c| c.is_ascii_digit() || c == '.')
            })
        };
        Some(match (name, extension) {
            (".gitconfig" | "gitconfig" | ".gitmodules", _) => Self::Git,
            _ if path.ends_with(".git/config") || path.ends_with(".config/git/config") => Self::Git,
            ("openssl.cnf", _) => return None,
            ("my.cnf" | ".my.cnf" | "my.ini", _) => Self::Mysql,
            (_, "cnf") if directories().any(|name| ["mysql", "my.cnf.d"].contains(&name)) => {
                Self::Mysql
            }
            ("php.ini" | ".user.ini" | "php-fpm.conf", _) => Self::Php,
            (_, "ini" | "conf") if directories().any(is_php) => Self::Php,
            ("smb.conf", _) => Self::Samba,
            (_, "conf") if directories().any(|name| name == "systemd") => Self::Systemd,
            _ if UNIT_EXTENSIONS.contains(&extension) => Self::Systemd,
            _ if PYTHON_FILES.contains(&name) => Self::Python,
            _ => return None,
        })
    }

    /// The reader that has a section of this name.
    pub fn of_section(section: &str) -> Option<Self> {
        match section {
            "Unit" | "Service" | "Socket" | "Timer" | "Mount" | "Install" => Some(Self::Systemd),
            "mysqld" | "mariadb" | "mariadbd" => Some(Self::Mysql),
            "PHP" => Some(Self::Php),
            _ => None,
        }
    }

    /// The same for all spellings of a name that its reader takes for one.
    pub(super) fn name(self, name: &str) -> String {
        match self {
            Self::Git | Self::Python => name.to_lowercase(),
            Self::Mysql => name.replace('-', "_"),
            Self::Samba => name.to_lowercase().replace(BLANKS, ""),
            Self::Generic | Self::Php | Self::Systemd => name.to_owned(),
        }
    }

    pub(super) fn section(self, section: &str) -> String {
        match (self, section.split_once(' ')) {
            (Self::Git, Some((section, subsection))) => {
                format!("{} {}", section.to_lowercase(), subsection.trim())
            }
            (Self::Git | Self::Mysql | Self::Samba, _) => section.to_lowercase(),
            _ => section.to_owned(),
        }
    }

    pub(super) fn continues_after_backslash(self) -> bool {
        matches!(
            self,
            Self::Generic | Self::Git | Self::Samba | Self::Systemd
        )
    }

    pub(super) fn has_bare_names(self) -> bool {
        matches!(self, Self::Generic | Self::Git | Self::Mysql | Self::Python)
    }

    /// Where the sign between a name and its value is.
    pub(super) fn delimiter(self, line: &str) -> Option<usize> {
        match self {
            Self::Python => line.find(['=', ':']),
            Self::Generic => {
                let colon = line
                    .find(": ")
                    .filter(|at| !slice(line, 0..*at).contains([' ', '\t', '=']));
                colon.or_else(|| line.find('=')).or_else(|| line.find(':'))
            }
            _ => line.find('='),
        }
    }

    /// Where a comment starts in a value.
    pub(super) fn comment_start(self, value: &str) -> Option<usize> {
        let (signs, quotes) = match self {
            Self::Python | Self::Samba | Self::Systemd => return None,
            Self::Generic => ("#;", "\"'"),
            Self::Git => ("#;", "\""),
            Self::Mysql => ("#", "\"'"),
            Self::Php => (";", "\"'"),
        };
        let (mut quote, mut is_escaped) = (None, false);
        for (at, character) in value.char_indices() {
            match quote {
                _ if is_escaped => {}
                Some(open) if open == character => quote = None,
                None if quotes.contains(character) => quote = Some(character),
                None if signs.contains(character)
                    && (self != Self::Generic || is_set_apart(value, at)) =>
                {
                    return Some(at);
                }
                _ => {}
            }
            is_escaped =
                !is_escaped && character == '\\' && (quote == Some('"') || self == Self::Git);
        }
        None
    }
}

/// Whether the sign at this offset looks like the start of a comment. `#fff`, `;` and `a;b` look like values.
pub(super) fn is_set_apart(value: &str, at: usize) -> bool {
    let (follows_blank, rest) = (slice(value, 0..at).ends_with(BLANKS), from(value, at + 1));
    (at == 0 || follows_blank) && rest.starts_with(BLANKS)
        || follows_blank && from(value, at).starts_with(';') && !rest.is_empty()
}
