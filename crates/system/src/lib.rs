//! Drivers: the observations and tasks through which resources reach a host's programs and services.
//! All I/O of resources is here. Knows nothing of attributes or of the graph.

pub mod accounts;
pub mod acme;
pub mod archive;
mod coalescer;
pub mod commands;
pub mod controller;
pub mod download;
pub mod etcd;
pub mod facts;
pub mod firewall;
pub mod git;
pub mod http;
pub mod images;
pub mod kernel;
pub mod keys;
pub mod kubernetes;
pub mod packages;
pub mod pending_files;
pub mod readiness;
pub mod reboot;
pub mod secret_files;
pub mod selinux;
pub mod ssh;
pub mod storage;
pub mod systemd;
pub mod tool;
pub mod trust_store;
