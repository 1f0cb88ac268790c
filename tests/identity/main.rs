//! Keys, certificates, kubeconfigs and their rotation, judged by openssl and kubectl.

mod judging;
mod openssl;
mod pki;
