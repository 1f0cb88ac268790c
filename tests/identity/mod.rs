//! Keys, certificates, kubeconfigs and their rotation, judged by openssl and kubectl.

mod acme;
mod adoption;
mod ca;
mod cert;
mod cluster;
mod constraints;
mod copies;
pub mod custody;
mod java;
mod judging;
mod keypair;
mod kubeconfig;
mod listing;
mod mixed_files;
mod openssl;
mod pairs;
mod pki;
mod renewal;
mod revocation;
mod rotation;
mod ssh;
mod states;
mod trust;
