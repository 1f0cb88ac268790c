//! Every test, in one program: linking is slow, and one pool of threads leaves no processor idle.

mod accounts;
mod ansible;
mod architecture;
// Tests start in the order of their names, and this one is by far the longest.
mod cluster;
mod cost;
mod daily;
mod editor;
mod engine;
mod extending;
mod files;
mod fleet;
mod history;
mod host;
mod identity;
mod install;
mod inventory;
mod kubernetes;
mod lab;
mod language;
mod machines;
mod manual;
mod safety;
mod services;
mod software;
mod stdlib;
mod storage;
mod syntax;
mod unattended;
