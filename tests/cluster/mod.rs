//! Whole clusters. The stories of `k8s.cluster` run on lab hosts here, and on guests in the second tier.

pub mod first_day;
mod kubeadm;
mod membership;
mod refusals;
pub mod second_day;
mod server;
pub mod site;
