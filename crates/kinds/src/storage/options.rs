//! The options of a mount.

use std::fmt;

/// Each flag that the kernel shows while it is on, and the option that turns it off.
const FLAGS: [(&str, &str); 5] = [
    ("ro", "rw"),
    ("nosuid", "suid"),
    ("nodev", "dev"),
    ("noexec", "exec"),
    ("noatime", "relatime"),
];
/// Options that only say when and by whom to mount.
const FOR_BOOT: [&str; 5] = ["defaults", "auto", "noauto", "nofail", "_netdev"];

#[derive(Debug, Clone, Default)]
pub struct Options(Vec<String>);

impl Options {
    pub fn parse(text: &str) -> Self {
        let options = text.split(',').filter(|option| !option.is_empty());
        Self(options.map(String::from).collect())
    }

    pub fn has(&self, option: &str) -> bool {
        self.0.iter().any(|own| own == option)
    }

    pub fn is_bind(&self) -> bool {
        self.has("bind") || self.has("rbind")
    }

    /// Those that have an effect on a live mount.
    pub fn for_kernel(&self) -> Vec<&str> {
        let is_for_boot = |option: &str| {
            FOR_BOOT.contains(&option)
                || ["x-", "X-", "comment="]
                    .iter()
                    .any(|it| option.starts_with(it))
        };
        let options = self.0.iter().map(String::as_str);
        options.filter(|option| !is_for_boot(option)).collect()
    }

    /// Whether a live mount has the flags that these name. The kernel respells all other options.
    pub fn agree_with(&self, live: &Self) -> bool {
        FLAGS.into_iter().all(|(on, off)| {
            let last = self.0.iter().rfind(|own| *own == on || *own == off);
            last.is_none_or(|last| (last == on) == live.has(on))
        })
    }

    /// For a remount, which would otherwise keep the flags that `earlier` turned on.
    pub fn replacing(&self, earlier: &Self) -> String {
        let resets = FLAGS.into_iter().filter(|(on, _)| earlier.has(on));
        let mut options = vec!["remount"];
        options.extend(resets.map(|(_, off)| off));
        options.extend(self.for_kernel());
        options.join(",")
    }

    /// For a report. An entry that was written by hand may have a password.
    pub fn shown(&self) -> String {
        let hide = |option: &String| match option.split_once('=') {
            Some((name, _)) if name.starts_with("pass") || name == "secret" => format!("{name}=…"),
            _ => option.clone(),
        };
        Self(self.0.iter().map(hide).collect()).to_string()
    }
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_slice() {
            [] => f.write_str("defaults"),
            options => f.write_str(&options.join(",")),
        }
    }
}

impl PartialEq for Options {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}
