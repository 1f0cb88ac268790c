//! The language: from files to a host's catalog.

mod encodings;
mod expressions;
mod fleets;
mod imports;
mod later;
mod limits;
mod manual;
mod mistakes;
mod order;
mod resources;
mod secrets;
mod sharing;
mod site;
mod states;
mod templates;
