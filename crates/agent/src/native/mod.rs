//! The primitives as Linux system calls, behind the agent's protocol. It runs on threads of kst for `local`, and as
//! `kst-agent` elsewhere. Knows nothing of tokio, of SSH or of the controller.

mod apply;
mod attributes;
mod call;
mod command;
mod directory;
mod failure;
mod group;
mod in_place;
mod install;
mod keys;
mod lock;
mod names;
mod outbox;
mod pages;
mod parallel;
mod probe;
mod process;
mod reader;
mod selinux;
mod server;
mod system;
mod tcp;
mod temporary;
mod unsynced;
mod watch;
mod write;

pub use install::install;
pub use server::serve;
