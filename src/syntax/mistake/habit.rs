//! What people write out of habit from Ansible, Salt, Puppet, HCL, Python and the shell.

use super::{Finding, Scene};
use crate::syntax::tree::Rule;

pub fn recognise(_scene: &Scene, _mark: Rule, _at: usize) -> Option<Finding> {
    None
}
