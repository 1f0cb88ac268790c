//! Which parts of a host some changes have reached.

use std::collections::{BTreeSet, HashMap, HashSet};

use kst_core::AbsPath;

/// Touched by every task, so that one with no other effects still counts as a change.
pub(super) const TASKS: &str = "tasks";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subject {
    Everything,
    /// All things of one sort. The driver that observes them names the topic.
    Topic(&'static str),
    Thing(&'static str, String),
    Path(AbsPath),
    /// A path and all below it.
    Tree(AbsPath),
}

#[derive(Debug, Clone, Default)]
pub struct Touched {
    everything: bool,
    topics: HashSet<&'static str>,
    things: HashMap<&'static str, HashSet<String>>,
    paths: BTreeSet<AbsPath>,
    trees: HashSet<AbsPath>,
}

impl Touched {
    pub fn add(&mut self, subject: Subject) {
        match subject {
            Subject::Everything => self.everything = true,
            Subject::Topic(topic) => _ = self.topics.insert(topic),
            Subject::Thing(topic, key) => _ = self.things.entry(topic).or_default().insert(key),
            Subject::Path(path) => _ = self.paths.insert(path),
            Subject::Tree(path) => {
                self.trees.insert(path.clone());
                self.paths.insert(path);
            }
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.everything |= other.everything;
        self.topics.extend(other.topics);
        for (topic, keys) in other.things {
            self.things.entry(topic).or_default().extend(keys);
        }
        self.paths.extend(other.paths);
        self.trees.extend(other.trees);
    }

    pub fn everything(&self) -> bool {
        self.everything
    }

    pub fn anything(&self) -> bool {
        self.everything
            || !(self.topics.is_empty() && self.things.is_empty() && self.paths.is_empty())
    }

    /// Whether any change is other than a file operation.
    pub fn by_task(&self) -> bool {
        self.topic(TASKS)
    }

    /// The topic, or any thing in it.
    pub fn topic(&self, topic: &str) -> bool {
        self.everything || self.topics.contains(topic) || self.things.contains_key(topic)
    }

    /// This thing, or its whole topic.
    pub fn thing(&self, topic: &str, key: &str) -> bool {
        self.everything
            || self.topics.contains(topic)
            || self
                .things
                .get(topic)
                .is_some_and(|keys| keys.contains(key))
    }

    /// This path, or a tree that holds it.
    pub fn path(&self, path: &AbsPath) -> bool {
        self.everything
            || self.paths.contains(path)
            || !self.trees.is_empty()
                && path.ancestor_keys().any(|above| self.trees.contains(above))
    }

    /// This path, a tree that holds it, or anything below it.
    pub fn within(&self, directory: &AbsPath) -> bool {
        self.path(directory)
            || self
                .paths
                .range::<[u8], _>(directory.descendants().bounds())
                .next()
                .is_some()
    }
}
