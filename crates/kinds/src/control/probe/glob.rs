//! The paths of a host that fit a pattern.

use glob::{MatchOptions, Pattern};
use kst_core::AbsPath;
use kst_host::Reach;
use kst_world::{Halt, View};

pub struct Glob {
    /// The directory above the first wildcard.
    pub start: AbsPath,
    names: Vec<Pattern>,
}

impl Glob {
    /// The error says what would be right.
    pub fn new(pattern: &AbsPath) -> Result<Self, String> {
        let text = pattern.to_string();
        if text.contains("**") {
            return Err("write a `*` for each level, since `**` is not supported".into());
        }
        let names: Vec<_> = text.split('/').filter(|name| !name.is_empty()).collect();
        let first_wildcard = names.iter().position(|name| name.contains(['*', '?', '[']));
        let (fixed, rest) = names.split_at(first_wildcard.unwrap_or(names.len().saturating_sub(1)));
        let compile = |name: &&str| Pattern::new(name).map_err(|error| error.msg.to_owned());
        Ok(Self {
            start: AbsPath::root().join(fixed.join("/")),
            names: rest.iter().map(compile).collect::<Result<_, _>>()?,
        })
    }

    /// Each level takes one round trip.
    pub fn paths(&self, view: &View) -> Result<Vec<AbsPath>, Halt> {
        let options = MatchOptions {
            require_literal_leading_dot: true,
            ..MatchOptions::new()
        };
        let mut found = vec![self.start.clone()];
        for pattern in &self.names {
            let listings: Vec<_> = found
                .iter()
                .map(|it| (it, view.walk(it, Reach::Children)))
                .collect();
            let mut below = Vec::new();
            for (directory, listing) in listings {
                for listed in listing?.iter() {
                    let path = listed.path.to_string();
                    let name = path.rsplit('/').next().unwrap_or_default();
                    below.extend(
                        pattern
                            .matches_with(name, options)
                            .then(|| directory.join(name)),
                    );
                }
            }
            found = below;
        }
        found.sort();
        Ok(found)
    }
}
