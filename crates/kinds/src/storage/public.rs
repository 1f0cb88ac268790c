//! Attributes that become arguments of a program, or fields of fstab.

use kst_resource::{Attributes, Invalid};

/// Every user of a host can read both.
pub fn refuse_secrets(attributes: &Attributes, names: &[&str]) -> Result<(), Invalid> {
    let Some(name) = names.iter().find(|name| attributes.is_secret(name)) else {
        return Ok(());
    };
    let message = format!("`{name}` holds a secret, which every user of the host could see");
    let help = "write it as plain text; put a password into a `file`, and name that in an option such as `credentials=`";
    Err(attributes.invalid(name, message).help(help).into())
}
