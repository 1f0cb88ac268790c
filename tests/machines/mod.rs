//! The second tier: virtual machines, other systems, and other builds of the programs that kst drives.

mod accounts;
mod agents;
mod cluster;
mod facts;
mod kernel;
mod power;
mod reboot;
mod selinux;
mod software;
mod storage;
pub mod systems;

use kst_testkit::Project;
use kst_testkit::lab::{Guest, Lab};

/// A guest named `vm`.
fn guest() -> (Guest, Project) {
    let lab = Lab::new();
    (lab.guest("vm"), Project::in_lab(&lab))
}
