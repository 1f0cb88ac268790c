//! Container images: on the host through its engine, and in a registry through its API.

mod engine;
mod registry;
mod transport;

pub use engine::{ENGINES, ImageStep, LocalImage, Stored};
pub use registry::PublishedImage;
pub use transport::Transport;
