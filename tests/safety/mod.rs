//! The promises of docs/reference/safety.md, under crashes, full disks, rivals and random input.

mod catalogs;
mod crashes;
mod damage;
mod disks;
mod doorway;
mod ownership;
mod parallel;
mod rivals;
mod secrets;
mod stage;
mod tree;
mod watch;
