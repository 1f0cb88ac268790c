//! An HTTP/1.1 client whose connections start on a host or on the controller. Knows no particular API.
//!
//! TLS always ends in the controller; a host carries the bytes, and signs with a client key that it has.
//! Errors name a server by host and port alone,
//! since the rest of a URL may be a secret.

mod client;
mod client_key;
mod connector;
mod error;
mod message;
mod origin;
mod route;
mod tls;

pub use client::Client;
pub use error::{HttpError, is_transient};
pub use message::{Request, Response, Streaming};
pub use route::Route;
pub use tls::{ClientIdentity, Tls, Trust};
