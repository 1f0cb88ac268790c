//! Jinja in templates and in data: what it sees of the fleet, of the facts and of the controller's files.

mod facts;
mod site;
mod world;

pub use site::{Jinja, Site};
pub use world::{Request, Task, evaluate_data};
