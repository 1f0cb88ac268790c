//! The wording of syntax errors: what was found, where, and what to write instead.
//!
//! A mark from the grammar is first compared with the [`habit`]s that people bring from other languages, and only
//! then described by what was [`expected`] in its place.

mod brace;
mod context;
mod expected;
mod habit;
mod literal;
mod rules;

pub use context::{Context, Finding, Place, Unit};
pub use literal::{bad_escape, bad_interpolation, bad_number};
pub use rules::{
    bad_field, chained_comparison, computed_import, computed_test_name, crowded_comprehension,
    not_a_function, reserved_name, too_deep, too_tall,
};

use super::lines;
use super::tree::{Node, Rule};

/// Explains a mark of the grammar. `parent` is the node that it leaves open, or follows.
pub fn explain(context: &Context, mark: Node, parent: Option<Node>) -> Finding {
    match (mark.rule, parent) {
        (Rule::stray_brace, _) => brace::stray(context, mark),
        (Rule::unclosed_brace, Some(braces)) => brace::unclosed(context, braces),
        (Rule::unterminated, Some(string)) => literal::unterminated(context, string),
        _ => {
            let at = match mark.rule {
                Rule::unclosed => lines::skip_gap(context.text, mark.start),
                _ => mark.start + lines::margin(&context.text[mark.start..]).len(),
            };
            let mut finding = brace::misplaced_attribute(context, mark)
                .or_else(|| habit::recognise(context, at))
                .unwrap_or_else(|| expected::describe(context, mark, at, parent).into());
            // Where no block follows, the lines indented under the mistake were probably meant as its contents.
            let opens_block =
                mark.rule == Rule::no_block && context.text[mark.end..].starts_with('{');
            let ends_line = matches!(
                mark.rule,
                Rule::no_block
                    | Rule::no_body
                    | Rule::no_resource_name
                    | Rule::junk
                    | Rule::trailing
            );
            if ends_line && !opens_block {
                context.extend_over_indented_lines(&mut finding, at);
            }
            finding
        }
    }
}

/// `unless x { … }` and the like fit the grammar of a resource up to their body.
pub fn foreign_block(context: &Context) -> Option<Finding> {
    let mut finding = habit::opening(context)?;
    context.extend_over_indented_lines(&mut finding, context.unit.start);
    Some(finding)
}
