//! Where the values of a JSON or YAML document stand in its text.

use std::cell::OnceCell;
use std::ops::Range;

use foldhash::HashMap;

use super::Segment;
use super::tree::Keys;

#[derive(Debug)]
pub struct Node {
    pub span: Range<usize>,
    pub style: Style,
    /// Empty for a single value.
    pub children: Vec<Child>,
    positions: OnceCell<HashMap<Segment, usize>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// A single value, or a collection in brackets.
    Flow,
    /// A YAML collection held together by indentation.
    Block,
    /// YAML text below a `|` or `>`.
    BlockText,
}

#[derive(Debug)]
pub struct Child {
    pub segment: Segment,
    /// The key. For an item of a list, its dash, or nothing.
    pub key_span: Range<usize>,
    pub value: Node,
}

impl Child {
    pub fn is_among(&self, keys: &Keys) -> bool {
        matches!(&self.segment, Segment::Key(key) if keys.contains(key))
    }
}

impl Node {
    pub fn new(span: Range<usize>, style: Style, children: Vec<Child>) -> Self {
        Self {
            span,
            style,
            children,
            positions: OnceCell::new(),
        }
    }

    pub fn leaf(span: Range<usize>) -> Self {
        Self::new(span, Style::Flow, Vec::new())
    }

    pub fn child(&self, segment: &Segment) -> Option<&Child> {
        let segments = || self.children.iter().map(|child| child.segment.clone());
        self.children.get(
            *self
                .positions
                .get_or_init(|| segments().zip(0..).collect())
                .get(segment)?,
        )
    }

    /// From a key to the end of its value.
    pub fn span_of(&self, path: &[Segment]) -> Option<Range<usize>> {
        let (last, parent) = path.split_last()?;
        let child = self.at(parent)?.child(last)?;
        Some(child.key_span.start..child.value.span.end)
    }

    pub fn at(&self, path: &[Segment]) -> Option<&Self> {
        path.iter()
            .try_fold(self, |node, segment| Some(&node.child(segment)?.value))
    }
}
