//! Mistakes described by what the grammar expected in their place.

use kst_core::Diagnostic;

use super::context::{Context, Place, is_word};
use crate::tree::{Node, Rule};

const RESOURCE: &str = "a resource is written `kind \"name\" { attribute = value }`";
const KEYWORDS: [&str; 10] = [
    "let", "if", "for", "on", "import", "state", "output", "type", "assert", "project",
];

/// `at` is the first thing that did not fit.
pub fn describe(context: &Context, mark: Node, at: usize, parent: Option<Node>) -> Diagnostic {
    let first = context.token(context.unit.start);
    let expected = |what: &str, help: &str| unexpected(context, at, what).help(help);
    match (mark.rule, parent) {
        (Rule::unclosed, Some(brackets)) => unclosed(context, brackets, mark, at),
        (Rule::no_value, _) => expected("a value", value_help(context, at)),
        (Rule::no_name, _) => expected(
            "a name",
            "a name has letters, digits and `_`, no quotes, and no digit first",
        ),
        (Rule::no_equals, _) if context.unit.place == Place::Entry => {
            expected("`=`", "an entry is written `key = value`")
        }
        (Rule::no_equals, _) => expected("`=`", &format!("write `{first} name = …`")),
        (Rule::no_in, _) => expected(
            "`in`",
            "write `for item in list` or `for key, value in map`",
        ),
        (Rule::no_type, _) => expected(
            "a type",
            "write a type such as `String`, `Int(1, 64)`, `List(Path)` or `Bool?`",
        ),
        (Rule::no_else, _) => expected(
            "`else`",
            "an `if` that gives a value needs both sides; `else { null }` leaves an attribute unset",
        ),
        (Rule::no_message, _) => expected(
            "`,` and a message",
            "write `assert condition, \"what to tell the reader\"`",
        ),
        (Rule::no_path, _) => expected(
            "a path in quotes",
            "write `import \"web.kst\"` or `import \"std/k8s\" as k8s`",
        ),
        (Rule::no_block, _) => expected("`{`", "put what follows between `{` and `}`"),
        (Rule::no_body | Rule::no_resource_name, _) => not_a_resource(context, mark, at),
        (Rule::junk | Rule::junk_parameter, _) => junk(context, at),
        _ => match context.unit.place {
            Place::Statement => expected(
                "the end of the line",
                "start each statement on a line of its own",
            ),
            _ => expected(
                "`,` or the end of the line",
                "put a comma before the next one, or quotes around text",
            ),
        },
    }
}

fn unexpected(context: &Context, at: usize, what: &str) -> Diagnostic {
    let label = if context.token(at).is_empty() {
        format!("{what} should follow")
    } else {
        format!("expected {what}")
    };
    Diagnostic::error(format!("expected {what}, found {}", context.found(at)))
        .label(context.token_span(at), label)
}

fn value_help(context: &Context, at: usize) -> &'static str {
    match (
        context.text[..at].trim_end().chars().next_back(),
        context.token(at),
    ) {
        (Some(',' | '[' | '('), ",") => "remove the extra comma",
        (_, "{") => "say what the block depends on before the `{`",
        (Some('='), "") => {
            "give a value, such as `\"text\"`, `1`, `true` or `[…]`; `null` means not given"
        }
        (_, "" | "}" | "]" | ")" | ",") => "add the missing value, or remove what comes before it",
        _ => {
            "text needs quotes; other values look like `1`, `30s`, `true`, `[…]`, `{ key = value }` or a name"
        }
    }
}

fn not_a_resource(context: &Context, mark: Node, at: usize) -> Diagnostic {
    let first = context.token(context.unit.start);
    if let Some(keyword) = kst_core::nearest(first, KEYWORDS) {
        return Diagnostic::error(format!("`{first}` does not start a statement"))
            .label(context.token_span(context.unit.start), "not a keyword")
            .help(format!("did you mean `{keyword}`?"));
    }
    match mark.rule {
        Rule::no_body if context.token(at).is_empty() => unexpected(context, at, "`{`")
            .help("the attributes go between braces; with none, write `{}`"),
        Rule::no_body => unexpected(context, at, "`{`").help(RESOURCE),
        _ => unexpected(context, at, &format!("the name of the `{first}`")).help(RESOURCE),
    }
}

fn junk(context: &Context, at: usize) -> Diagnostic {
    let word = context.token(at);
    let after_word = context.text.len()
        - context.text[at + word.len()..]
            .trim_start_matches([' ', '\t'])
            .len();
    let named = word.starts_with(|c: char| is_word(c) && !c.is_ascii_digit());
    match context.unit.place {
        _ if matches!(word, ")" | "]") => {
            Diagnostic::error(format!("this `{word}` closes nothing"))
                .label(context.token_span(at), "")
                .help("remove it")
        }
        Place::Statement => unexpected(context, at, "a statement").help(format!(
            "{RESOURCE}; other statements start with one of: {}",
            KEYWORDS.join(", ")
        )),
        Place::Parameter if named => {
            unexpected(context, after_word, "`:` and a type").help(format!(
                "every parameter has a type: `{word}: String`, or `{word}: String = \"default\"`"
            ))
        }
        Place::Parameter => unexpected(context, at, "a parameter")
            .help("write `name: Type` or `name: Type = default`"),
        _ if named => {
            unexpected(context, after_word, "`=`").help(format!("write `{word} = value`"))
        }
        _ if word == "," => unexpected(context, at, "a name").help("remove the extra comma"),
        Place::Attribute => {
            unexpected(context, at, "an attribute").help("write `name = value`, one to a line")
        }
        Place::Entry => {
            unexpected(context, at, "a key").help("write `key = value` or `\"any key\" = value`")
        }
    }
}

fn unclosed(context: &Context, brackets: Node, mark: Node, at: usize) -> Diagnostic {
    let opener = context.token(brackets.start);
    let closer = match opener {
        "[" => "]",
        "{" => "}",
        _ => ")",
    };
    if brackets.end == mark.end {
        let end = context.token_span(
            context.text.floor_char_boundary(
                context.text[..mark.start]
                    .trim_end()
                    .len()
                    .saturating_sub(1),
            ),
        );
        let error = Diagnostic::error(format!("this `{opener}` is never closed"))
            .label(context.token_span(brackets.start), "opened here");
        return match context.token(at) {
            wrong @ (")" | "]") => error
                .label(context.token_span(at), "does not match")
                .help(format!("write `{closer}` instead of `{wrong}`")),
            _ if end.range().start == brackets.start => error.help(format!("add `{closer}`")),
            _ => error
                .label(end, format!("`{closer}` probably belongs after this"))
                .help(format!("add `{closer}`")),
        };
    }
    match brackets.rule {
        Rule::list | Rule::arguments | Rule::type_arguments => {
            unexpected(context, at, &format!("`,` or `{closer}`"))
                .help("put a comma between items, also when they are on separate lines")
        }
        _ => unexpected(context, at, &format!("`{closer}`"))
            .help(format!("`{opener}…{closer}` holds exactly one value here")),
    }
}
