//! From an Ansible playbook to the text of a project. Reads the playbook's files, and writes none.
//!
//! `read` gives the plays and roles of `model`, with their includes unrolled. `site` and `play` write the files, `body`
//! the control flow in them, `task` one task, and `modules` says which resources stand for a module. What these need
//! while the states are evaluated is in `std/ansible`.

mod arguments;
mod body;
mod command;
mod expression;
mod handlers;
mod loops;
mod model;
mod modules;
mod play;
mod read;
mod resource;
mod role;
mod services;
mod site;
mod table;
mod task;
mod text;
mod writer;

pub use read::Inputs;
pub use site::{Converted, Known, convert};
pub use text::relative;
