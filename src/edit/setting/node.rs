//! Where the values of a JSON or YAML document stand in its text.

use std::ops::Range;

use super::Segment;

#[derive(Debug)]
pub struct Node {
    pub span: Range<usize>,
    pub style: Style,
    /// Empty for a single value.
    pub children: Vec<Child>,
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
    pub lead: Range<usize>,
    pub value: Node,
}

impl Node {
    pub fn leaf(span: Range<usize>) -> Self {
        Self { span, style: Style::Flow, children: Vec::new() }
    }

    pub fn child(&self, segment: &Segment) -> Option<&Child> {
        self.children.iter().find(|child| child.segment == *segment)
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        self.children.iter().position(|child| matches!(&child.segment, Segment::Key(found) if found == key))
    }

    pub fn at(&self, path: &[Segment]) -> Option<&Self> {
        path.iter().try_fold(self, |node, segment| Some(&node.child(segment)?.value))
    }
}
