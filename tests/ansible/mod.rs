//! Jinja, Ansible's variables and `kst convert`, with ansible-core 2.19 as their judge.

mod converted;
mod converting;
mod judge;
mod language;
mod plugins;
mod random;
mod templates;
mod variables;
