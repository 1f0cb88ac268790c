//! A text as lines that can be searched and changed many times over, each time at a cost that does not grow with it.

use std::ops::Range;

use foldhash::HashMap;
use regex::Regex;

use super::Hunk;
use super::lines::{slice, without_ending};
use super::trigrams::{Candidates, Trigrams};

/// Building the index costs about as much as this many searches without it.
const SEARCHES_WITHOUT_INDEX: usize = 32;

/// Lines are numbered as they come into being, and never change. A *position* is a line's place in the text, from 0.
type LineId = usize;

/// The lines are in a gap buffer, so those far from a change keep their slot.
#[derive(Clone, Copy)]
enum Slot {
    Before(usize),
    After(usize),
    Gone,
}

#[derive(Default)]
pub struct Buffer {
    /// Every line that there ever was, with its ending.
    store: String,
    spans: Vec<Range<usize>>,
    slots: Vec<Slot>,
    before_gap: Vec<LineId>,
    /// The last line first.
    after_gap: Vec<LineId>,
    removals: usize,
    searches: usize,
    index: Trigrams,
    matches: HashMap<String, Matches>,
}

/// The lines that fit one pattern, as of its last search.
#[derive(Default)]
struct Matches {
    /// In the order of the text.
    lines: Vec<LineId>,
    first_untried: LineId,
    removals: usize,
}

/// One change, by position.
pub enum Step {
    /// Gives a line another text. It keeps its ending.
    Reword(usize, String),
    /// Replaces lines by others, each ended by `\n`. Either side may be empty.
    Splice(Range<usize>, String),
}

impl Buffer {
    pub fn new(text: &str) -> Self {
        let mut buffer = Self::default();
        text.split_inclusive('\n')
            .for_each(|line| buffer.insert_at_gap(line));
        buffer
    }

    pub fn len(&self) -> usize {
        self.before_gap.len() + self.after_gap.len()
    }

    /// Without its ending.
    pub fn line(&self, position: usize) -> &str {
        without_ending(self.with_ending(position))
    }

    pub fn text(&self, positions: Range<usize>) -> String {
        positions
            .map(|position| self.with_ending(position))
            .collect()
    }

    /// The positions of the lines that contain `part` and pass `test`, in order.
    pub fn find(&mut self, part: &str, test: impl Fn(&str) -> bool) -> Vec<usize> {
        let ids = self
            .candidates(0, |index| index.containing(part))
            .into_iter();
        let mut found: Vec<_> = ids
            .filter(|id| test(self.words(*id)))
            .filter_map(|id| self.position(id))
            .collect();
        found.sort_unstable();
        found
    }

    /// The lines within a region that fit a pattern, in order, with their positions.
    pub fn fitting(
        &mut self,
        pattern: &Regex,
        region: Range<usize>,
    ) -> impl DoubleEndedIterator<Item = (usize, &str)> {
        self.search(pattern);
        let buffer = &*self;
        let lines = buffer
            .matches
            .get(pattern.as_str())
            .map_or(&[][..], |matches| &matches.lines);
        let within = lines
            .get(buffer.rank(lines, region.start)..buffer.rank(lines, region.end))
            .unwrap_or_default();
        within
            .iter()
            .filter_map(move |id| Some((buffer.position(*id)?, buffer.words(*id))))
    }

    /// Brings a pattern's matches up to date.
    fn search(&mut self, pattern: &Regex) {
        let Matches {
            mut lines,
            first_untried,
            removals,
        } = self.matches.remove(pattern.as_str()).unwrap_or_default();
        if removals != self.removals {
            lines.retain(|id| self.position(*id).is_some());
        }
        for id in self.candidates(first_untried, |index| index.fitting(pattern)) {
            if let Some(position) = self.position(id)
                && pattern.is_match(self.words(id))
            {
                lines.insert(self.rank(&lines, position), id);
            }
        }
        let matches = Matches {
            lines,
            first_untried: self.spans.len(),
            removals: self.removals,
        };
        self.matches.insert(pattern.as_str().to_owned(), matches);
    }

    /// The lines from `first` on that the index cannot rule out.
    fn candidates(
        &mut self,
        first: LineId,
        ask: impl FnOnce(&Trigrams) -> Option<Candidates>,
    ) -> Vec<LineId> {
        let all = first..self.spans.len();
        self.searches += 1;
        if self.searches <= SEARCHES_WITHOUT_INDEX || all.len() <= SEARCHES_WITHOUT_INDEX {
            return all.collect();
        }
        while let Some(span) = self.spans.get(self.index.count) {
            self.index.add(slice(&self.store, span.clone()));
        }
        let Some(lists) = ask(&self.index) else {
            return all.collect();
        };
        let mut ids: Vec<_> = lists
            .into_iter()
            .flatten()
            .copied()
            .filter(|id| *id >= first)
            .collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    /// How many of these lines stand above a position.
    fn rank(&self, lines: &[LineId], position: usize) -> usize {
        lines.partition_point(|id| self.position(*id) < Some(position))
    }

    /// New lines end as the one above them does.
    pub fn perform(&mut self, step: Step) -> Hunk {
        let (old, new) = match step {
            Step::Reword(position, text) => {
                let ending = match self.ending(position) {
                    // An empty line exists only through its ending.
                    "" if text.is_empty() => self.ending_near(position),
                    own => own,
                };
                (position..position + 1, text + ending)
            }
            Step::Splice(old, text) => {
                let ending = self.ending_near(old.start);
                if let Some(above) = old.start.checked_sub(1)
                    && self.ending(above).is_empty()
                {
                    self.replace(above..old.start, &format!("{}{ending}", self.line(above)));
                }
                (old, text.replace('\n', ending))
            }
        };
        let removed = self.text(old.clone());
        self.replace(old.clone(), &new);
        Hunk {
            old_start: old.start,
            old: removed,
            new_start: old.start,
            new,
        }
    }

    fn ending(&self, position: usize) -> &'static str {
        match self.with_ending(position) {
            line if line.ends_with("\r\n") => "\r\n",
            line if line.ends_with('\n') => "\n",
            _ => "",
        }
    }

    /// That of the nearest ended line above, else that of the first.
    fn ending_near(&self, position: usize) -> &'static str {
        let near = (0..position).rev().chain([0]);
        near.map(|position| self.ending(position))
            .find(|ending| !ending.is_empty())
            .unwrap_or("\n")
    }

    fn replace(&mut self, old: Range<usize>, new: &str) {
        let new: Vec<_> = new.split_inclusive('\n').collect();
        self.removals += old.len();
        if old.len() == new.len() {
            old.zip(new)
                .for_each(|(position, line)| self.overwrite(position, line));
            return;
        }
        while self.before_gap.len() > old.end
            && let Some(id) = self.before_gap.pop()
        {
            self.slots[id] = Slot::After(self.after_gap.len());
            self.after_gap.push(id);
        }
        while self.before_gap.len() < old.end
            && let Some(id) = self.after_gap.pop()
        {
            self.slots[id] = Slot::Before(self.before_gap.len());
            self.before_gap.push(id);
        }
        for id in self.before_gap.split_off(old.start) {
            self.slots[id] = Slot::Gone;
        }
        new.into_iter().for_each(|line| self.insert_at_gap(line));
    }

    /// Leaves the gap where it is.
    fn overwrite(&mut self, position: usize, line: &str) {
        let Some(old) = self.id(position) else { return };
        let slot = std::mem::replace(&mut self.slots[old], Slot::Gone);
        let id = self.keep(line, slot);
        match slot {
            Slot::Before(place) => self.before_gap[place] = id,
            Slot::After(place) => self.after_gap[place] = id,
            Slot::Gone => {}
        }
    }

    fn insert_at_gap(&mut self, line: &str) {
        let id = self.keep(line, Slot::Before(self.before_gap.len()));
        self.before_gap.push(id);
    }

    fn keep(&mut self, line: &str, slot: Slot) -> LineId {
        self.spans
            .push(self.store.len()..self.store.len() + line.len());
        self.store.push_str(line);
        self.slots.push(slot);
        self.slots.len() - 1
    }

    fn position(&self, id: LineId) -> Option<usize> {
        match self.slots[id] {
            Slot::Before(place) => Some(place),
            Slot::After(place) => Some(self.len() - 1 - place),
            Slot::Gone => None,
        }
    }

    fn id(&self, position: usize) -> Option<LineId> {
        let from_end = self.len().checked_sub(position + 1)?;
        self.before_gap
            .get(position)
            .or(self.after_gap.get(from_end))
            .copied()
    }

    fn words(&self, id: LineId) -> &str {
        without_ending(slice(&self.store, self.spans[id].clone()))
    }

    fn with_ending(&self, position: usize) -> &str {
        self.id(position)
            .map_or("", |id| slice(&self.store, self.spans[id].clone()))
    }
}
