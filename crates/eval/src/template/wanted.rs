//! Which parts of its variables a template reads.

use std::collections::{BTreeMap, BTreeSet};

use kst_core::limits;

use super::scan::{self, Read, Tag};

/// The keys of a host that count as read only if the template names them.
pub const COSTLY_HOST_KEYS: [&str; 3] = ["address", "vars", "facts"];

#[derive(Default)]
pub struct Wanted {
    pub variables: Selection,
    /// What is read of hosts that are reached through a loop or an index.
    pub of_hosts: Selection,
}

#[derive(Default)]
pub struct Selection {
    pub is_whole: bool,
    pub keys: BTreeMap<String, Selection>,
}

pub static WHOLE: Selection = Selection {
    is_whole: true,
    keys: BTreeMap::new(),
};

impl Selection {
    /// Calls `visit` with the path of each part that is read as a whole.
    pub fn each_path<'s>(&'s self, path: &mut Vec<&'s str>, visit: &mut impl FnMut(&[&str])) {
        if self.is_whole {
            visit(path);
        }
        for (key, inner) in &self.keys {
            path.push(key);
            inner.each_path(path, visit);
            path.pop();
        }
    }

    fn add<'p>(&mut self, path: impl Iterator<Item = &'p str>) {
        let end = path.take(limits::NESTING).fold(self, |node, key| {
            node.keys.entry(key.to_owned()).or_default()
        });
        end.is_whole = true;
    }
}

impl Wanted {
    pub fn add(&mut self, read: &Read) {
        self.variables
            .add([read.root].into_iter().chain(read.path.iter().copied()));
    }

    pub fn add_host_fields(&mut self, tags: &[Tag]) {
        let rebinds_host = scan::bound(tags).contains(&"host");
        for tokens in tags.iter().map(|tag| &tag.tokens) {
            for (index, token) in tokens.iter().enumerate().skip(1) {
                let is_field =
                    tokens[index - 1].text == "." && COSTLY_HOST_KEYS.contains(&token.text);
                let is_of_this_host =
                    index >= 2 && tokens[index - 2].text == "host" && !rebinds_host;
                if is_field && !is_of_this_host {
                    self.of_hosts.add(
                        [token.text]
                            .into_iter()
                            .chain(scan::path(&tokens[index + 1..]).0),
                    );
                } else if let Some(path) = token.quoted().map(|text| text.split('.'))
                    && path
                        .clone()
                        .next()
                        .is_some_and(|first| COSTLY_HOST_KEYS.contains(&first))
                {
                    self.of_hosts.add(path);
                }
            }
        }
    }

    pub fn keep_roots(&mut self, is_free: impl Fn(&str) -> bool) {
        self.variables.keys.retain(|root, _| is_free(root));
    }
}

pub fn union(one: &Selection, other: &Selection) -> Selection {
    let nothing = Selection::default();
    let inner = |key: &String| {
        union(
            one.keys.get(key).unwrap_or(&nothing),
            other.keys.get(key).unwrap_or(&nothing),
        )
    };
    let keys: BTreeSet<_> = one.keys.keys().chain(other.keys.keys()).collect();
    Selection {
        is_whole: one.is_whole || other.is_whole,
        keys: keys
            .into_iter()
            .map(|key| (key.clone(), inner(key)))
            .collect(),
    }
}
