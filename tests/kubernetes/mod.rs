//! The HTTP client, `wait`, and the kinds that use the Kubernetes API.

mod approval;
mod bench;
mod checks;
mod csr;
mod front;
mod helm;
mod http;
mod kubeconfigs;
mod marks;
mod objects;
mod pruning;
mod queries;
mod resilience;
mod rollback;
mod takeover;
mod wait;
