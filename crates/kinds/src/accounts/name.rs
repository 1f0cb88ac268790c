//! The names of users and groups.

use kst_core::Diagnostic;
use kst_resource::{Attributes, Invalid};

const LONGEST_NAME: usize = 32;

/// The names that every distribution's tools accept, and that none reads as a flag or a number.
pub fn check_name(name: &str, error: impl FnOnce(String) -> Diagnostic) -> Result<(), Invalid> {
    let stem = name.strip_suffix('$').unwrap_or(name);
    let fits = stem
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        && !stem.starts_with(['-', '.'])
        && !stem.bytes().all(|byte| byte.is_ascii_digit())
        && name.len() <= LONGEST_NAME;
    let help =
        "use up to 32 ASCII letters, digits, `_`, `.` and `-`, starting with a letter or `_`";
    if fits {
        Ok(())
    } else {
        Err(
            error(format!("{name:?} cannot be the name of a user or group"))
                .help(help)
                .into(),
        )
    }
}

pub fn own_name(attributes: &Attributes) -> Result<String, Invalid> {
    check_name(attributes.name(), |message| {
        attributes.invalid_name(message)
    })?;
    Ok(attributes.name().into())
}
