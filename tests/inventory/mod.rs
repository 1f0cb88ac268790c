//! Data formats, inventories, layered variables and secrets.

mod ansible;
mod commands;
mod connections;
mod formats;
mod habits;
mod inventories;
mod layers;
mod limits;
mod numbers;
mod overrides;
mod secrets;
mod site;
mod stores;
mod targets;
mod yaml;
