//! One error for each mistake: what follows from an earlier mistake stays quiet.

use kst_core::Diagnostic;

use super::Builder;
use crate::mistake::{self, Finding, Place, Scene, Unit};
use crate::tree::{Node, Nodes, Rule};

/// A file with more errors than this is probably not kst at all.
const MOST_ERRORS: usize = 50;

#[derive(Default)]
pub struct Recovery {
    errors: Vec<Diagnostic>,
    /// The grammar lost its way in the current unit, so later marks in it mean nothing.
    derailed: bool,
    /// Text before this offset belongs to a mistake that has been reported.
    quiet_until: usize,
    /// A mistake may have swallowed a brace, so braces that do not pair up are no news.
    braces_in_doubt: bool,
}

impl Recovery {
    pub fn into_errors(mut self) -> Vec<Diagnostic> {
        if let Some(last) = self.errors.get_mut(MOST_ERRORS) {
            last.message = format!("more than {MOST_ERRORS} syntax errors; the rest are not shown");
            last.labels.truncate(1);
            last.labels
                .iter_mut()
                .for_each(|label| label.text = "the next one".to_owned());
            last.help = Some("fix the errors above, then check again".to_owned());
        }
        self.errors
            .sort_by_key(|error| error.labels.first().map(|label| label.span.start));
        self.errors
    }

    pub fn is_derailed(&self) -> bool {
        self.derailed
    }

    pub fn is_quiet(&self, offset: usize) -> bool {
        offset < self.quiet_until
    }

    fn listens(&self, offset: usize) -> bool {
        !self.derailed && !self.is_quiet(offset) && self.errors.len() <= MOST_ERRORS
    }
}

impl Builder<'_> {
    /// Builds one unit of recovery. A mistake in it silences the rest of it, and nothing outside it.
    pub(super) fn unit<T>(
        &mut self,
        place: Place,
        start: usize,
        build: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut self.unit, Unit { place, start });
        let derailed = self.recovery.derailed;
        let built = build(self);
        self.unit = outer;
        self.recovery.derailed = derailed;
        built
    }

    /// Builds a block, whose mistakes are its own whatever went wrong in the line that opens it.
    pub(super) fn afresh<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let derailed = std::mem::take(&mut self.recovery.derailed);
        let built = build(self);
        self.recovery.derailed = derailed;
        built
    }

    /// Reports the marks at the front of `nodes`, short of those that belong to the next unit or to the enclosing one.
    pub(super) fn marks(&mut self, nodes: &mut Nodes) {
        let own = |rule: Rule| {
            use Rule::{
                junk, junk_parameter, no_value, stray_brace, unclosed, unclosed_brace, unterminated,
            };
            rule.is_mistake()
                && !matches!(
                    rule,
                    junk | junk_parameter
                        | no_value
                        | stray_brace
                        | unclosed
                        | unclosed_brace
                        | unterminated
                )
        };
        while let Some(mark) = nodes.next_if(own) {
            self.mark(mark, None);
        }
    }

    /// Reports why `brackets` do not end where they should, if they do not. `rest` is what is left of their children.
    pub(super) fn close(&mut self, brackets: Node, rest: Nodes) {
        for mark in rest.filter(|node| node.rule.is_mistake()) {
            self.mark(mark, Some(brackets));
        }
    }

    pub(super) fn mark(&mut self, mark: Node, parent: Option<Node>) {
        let about_braces = matches!(mark.rule, Rule::unclosed_brace | Rule::stray_brace);
        if !(about_braces && self.recovery.braces_in_doubt) {
            self.derail(mark.start, |scene| mistake::explain(scene, mark, parent));
        }
        self.recovery.derailed = true;
    }

    /// Reports a mistake after which the rest of the unit cannot be trusted.
    pub(super) fn derail(&mut self, offset: usize, explain: impl FnOnce(&Scene) -> Finding) {
        self.derail_if(offset, |scene| Some(explain(scene)));
        self.recovery.derailed = true;
    }

    /// The same, for what may turn out to be no mistake.
    pub(super) fn derail_if(
        &mut self,
        offset: usize,
        explain: impl FnOnce(&Scene) -> Option<Finding>,
    ) {
        if self.recovery.listens(offset)
            && let Some(finding) = explain(&Scene::new(self.source, self.tree, self.unit))
        {
            if self.recovery.errors.last() != Some(&finding.diagnostic) {
                self.recovery.errors.push(finding.diagnostic);
            }
            self.recovery.quiet_until = self.recovery.quiet_until.max(finding.reach);
            self.recovery.braces_in_doubt |= finding.upsets_braces;
            self.recovery.derailed = true;
        }
    }

    /// Reports a mistake that leaves the text around it readable.
    pub(super) fn report(&mut self, offset: usize, explain: impl FnOnce(&Scene) -> Diagnostic) {
        if self.recovery.listens(offset) {
            self.recovery
                .errors
                .push(explain(&Scene::new(self.source, self.tree, self.unit)));
        }
    }
}
