//! The HTTP client, `wait`, and the kinds that use the Kubernetes API.

mod http;
