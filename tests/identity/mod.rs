//! Keys, certificates, kubeconfigs and their rotation, judged by openssl and kubectl.

mod adoption;
mod ca;
mod cert;
mod cluster;
mod constraints;
mod copies;
mod judging;
mod keypair;
mod kubeconfig;
mod listing;
mod mixed_files;
mod openssl;
mod pairs;
mod pki;
mod renewal;
mod rotation;
mod states;
mod trust;
