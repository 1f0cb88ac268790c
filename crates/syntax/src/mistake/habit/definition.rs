//! How a habit is recognised and explained.

use crate::mistake::context::Place;

pub const NO_ARROWS: &str = "order is not written with arrows";

pub const AS_REQUIRES: &str = "give the later resource `requires = [file[\"/path\"]]`, or `restart_on` if it is a service that should react";

pub struct Habit {
    /// Group 1 is underlined. `<1>`, `<2>` and so on in the message and the help stand for the groups.
    pub pattern: &'static str,
    pub message: &'static str,
    pub help: &'static str,
    pub places: &'static [Place],
    pub extent: Extent,
}

/// How much text one slip into a habit usually covers.
#[derive(Clone, Copy)]
pub enum Extent {
    Line,
    /// The lines of YAML that follow.
    Yaml,
    /// Up to the line that is group 2.
    Heredoc,
}

pub const fn habit(pattern: &'static str, message: &'static str, help: &'static str) -> Habit {
    let places = &[
        Place::Statement,
        Place::Attribute,
        Place::Entry,
        Place::Parameter,
    ];
    Habit {
        pattern,
        message,
        help,
        places,
        extent: Extent::Line,
    }
}

impl Habit {
    pub const fn only(self, places: &'static [Place]) -> Self {
        Self { places, ..self }
    }

    pub const fn covering(self, extent: Extent) -> Self {
        Self { extent, ..self }
    }
}
