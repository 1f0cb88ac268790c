//! Data formats, inventories, layered variables and secrets.

mod ansible;
mod commands;
mod connections;
mod formats;
mod inventories;
mod layers;
mod limits;
mod secrets;
mod site;
mod targets;
mod yaml;
