//! What a host runs and how its kernel is set up: systemd units, kernel settings and modules, and the firewall.

mod firewall;
mod kernel_module;
mod own_file;
mod sysctl;
mod unit;

use kst_resource::Kind;

pub const KINDS: &[Kind] = &[
    unit::KIND,
    sysctl::KIND,
    kernel_module::KIND,
    firewall::KIND,
];
