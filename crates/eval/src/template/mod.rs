//! Tera templates, made strict, bounded and exact about what they read.
//!
//! Tera has no hooks for this, so `guard` adds calls of our own filters to a template's text before Tera sees it.

mod compiled;
mod context;
mod filters;
mod guard;
mod metering;
mod render;
mod scan;
mod shared;
mod wanted;

pub use compiled::Template;
pub use shared::HostViews;
