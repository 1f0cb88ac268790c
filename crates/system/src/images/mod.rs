//! Container images: on the host through its engine, and in a registry through its API.

mod engine;
mod registry;

pub use engine::{ENGINES, ImageStep, LocalImage, Stored, Transport};
pub use registry::PublishedImage;
