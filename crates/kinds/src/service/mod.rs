//! What a host runs and how its kernel is set up: systemd units, kernel settings and modules, the firewall, and reboots.

mod firewall;
mod kernel_module;
mod own_file;
mod reboot;
mod sysctl;
mod unit;

use kst_resource::Kind;

pub const KINDS: &[Kind] = &[
    unit::KIND,
    sysctl::KIND,
    kernel_module::KIND,
    firewall::KIND,
    firewall::policy::KIND,
    reboot::KIND,
];
