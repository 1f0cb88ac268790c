//! The names of units.

use std::fmt;
use std::str::FromStr;

const LONGEST: usize = 255;
const TYPES: [&str; 11] = [
    "service",
    "socket",
    "timer",
    "path",
    "target",
    "mount",
    "automount",
    "swap",
    "slice",
    "scope",
    "device",
];

/// A name that systemd accepts, with its type. It holds no wildcard and no slash.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct UnitName(String);

impl FromStr for UnitName {
    type Err = &'static str;

    /// A name without a type is that of a service.
    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let typed = name
            .rsplit_once('.')
            .is_some_and(|(_, suffix)| TYPES.contains(&suffix));
        let unit = Self(if typed {
            name.to_owned()
        } else {
            format!("{name}.service")
        });
        if !name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || ":-_.\\@".contains(letter))
        {
            Err(
                "use only ASCII letters, digits and `: - _ . \\ @`; `systemd-escape` encodes other text",
            )
        } else if unit.stem().is_empty() || unit.stem().starts_with('@') {
            Err("give the unit's name, such as `nginx` or `backup.timer`")
        } else if unit.0.len() > LONGEST {
            Err("a unit's name has at most 255 characters")
        } else {
            Ok(unit)
        }
    }
}

impl UnitName {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn parts(&self) -> (&str, &str) {
        self.0.rsplit_once('.').unwrap_or((&self.0, ""))
    }

    fn stem(&self) -> &str {
        self.parts().0
    }

    /// `service`, `timer` and so on.
    pub fn suffix(&self) -> &str {
        self.parts().1
    }

    /// Whether this is `name@.service`, which is only a pattern for instances.
    pub fn is_template(&self) -> bool {
        self.stem()
            .split_once('@')
            .is_some_and(|(_, instance)| instance.is_empty())
    }

    /// The template of an instance.
    pub fn template(&self) -> Option<Self> {
        if self.is_template() {
            return None;
        }
        let (prefix, _) = self.stem().split_once('@')?;
        Some(Self(format!("{prefix}@.{}", self.suffix())))
    }

    /// The name itself, or an instance to stand in for a template, about which systemd takes no questions.
    pub(super) fn instantiated(&self) -> String {
        if self.is_template() {
            format!("{}kst.{}", self.stem(), self.suffix())
        } else {
            self.0.clone()
        }
    }

    /// The service that a timer, socket or path activates, unless it names another.
    pub fn activated(&self) -> Option<Self> {
        matches!(self.suffix(), "timer" | "socket" | "path")
            .then(|| Self(format!("{}.service", self.stem())))
    }

    /// The names that its unit file can have: its own, then its template's.
    pub fn file_names(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::once(self.clone()).chain(self.template())
    }

    pub fn drop_in_directory(&self) -> String {
        format!("{}.d", self.0)
    }
}

impl fmt::Display for UnitName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
