//! Habits that show in how a statement, attribute, entry or parameter opens. The first that fits is reported.

use super::definition::Extent::Yaml;
use super::definition::{AS_REQUIRES, Habit, NO_ARROWS, habit};
use crate::mistake::context::Place::{Attribute, Entry, Parameter, Statement};

const NOT_YAML: &str = "this looks like YAML, but states are written in kst's own language";
const AS_RESOURCE: &str =
    "write each task as a resource, such as `package \"nginx\" {}`; data goes in `group_vars`";
const AS_STATE: &str =
    "declare a state, `state name(port: Port = 80) { … }`, and use it as `name \"main\" { … }`";

pub const HABITS: &[Habit] = &[
    habit(r"^(---|\.\.\.)$", NOT_YAML, AS_RESOURCE).covering(Yaml),
    habit(r"^(- +[\w.]+:)", NOT_YAML, AS_RESOURCE).only(&[Statement]).covering(Yaml),
    habit(r"^(-) ", "a list is not written with dashes", "put the items in brackets: `name = [\"a\", \"b\"]`"),
    habit(r"^(else *:)", "a block is written in braces, not after a colon", "write `} else {`, and end it with `}`"),
    habit(r"^([\w./-]+:)( |$)", NOT_YAML, AS_RESOURCE).only(&[Statement]).covering(Yaml),
    habit(r"^(\{%-? *set\b.*)", "`{% … %}` works only in templates", "write `let name = value`"),
    habit(
        r"^(\{%.*)",
        "`{% … %}` works only in templates",
        "`if` and `for` are statements here: `if condition { … }`, `for item in list { … }`",
    ),
    habit(r"^(\{#)", "a comment starts with `#`", "remove the `{` and the `#}`"),
    habit(
        r#"^\w+ *(\{ *(?:'[^']*'|"[^"]*"|\$\w+) *:)"#,
        "the name of a resource goes before the brace",
        "write `kind \"name\" { attribute = value }`",
    ),
    habit(r#"^([A-Z]\w*)\[(?:'[^']*'|"[^"]*")\] *(?:->|~>|<-|<~)"#, NO_ARROWS, AS_REQUIRES),
    habit(
        r"^([A-Z]\w*\[)",
        "a reference cannot stand alone",
        "use it in an attribute, with its kind in lower case: `requires = [file[\"/path\"]]`",
    )
    .only(&[Statement]),
    habit(r#"^(resource|data) +"(\w+)" +"([^"]*)""#, "a resource starts with its kind", "write `<2> \"<3>\" { … }`"),
    habit(r#"^"(\w+)" +["']"#, "a kind has no quotes", "write `<1> \"name\" { … }`").only(&[Statement]),
    habit(r"^(locals) *\{", "there is no `locals` block", "write one `let name = value` for each"),
    habit(r"^(def|define|class|function|func|fn|macro) +[\w:]+ *[(:{]", "there is no `<1>`", AS_STATE),
    habit(r"^(from) +\S+ +import\b", "a file is imported whole", "write `import \"path.kst\" as name`"),
    habit(
        r"^(include|include_tasks|import_tasks|source|require|use) +\S+$",
        "there is no `<1>`",
        "read another file with `import \"path.kst\"`; apply a state with `its_name \"main\" { … }`",
    )
    .only(&[Statement]),
    habit(r"^(var|const|set|export|local|val) +(\w+) *=", "a binding starts with `let`", "write `let <2> = …`"),
    habit(r"^(\$)(\w+) *=", "a binding starts with `let`, and has no `$`", "write `let <2> = …`").only(&[Statement]),
    habit(r"^\w+ *([-+*/]=|\+\+)", "a value cannot be changed", "bind a new name: `let all = first + more`"),
    habit(r"^(\w+) *:?=([^=>]|$)", "a binding needs `let`", "write `let <1> = …`; attributes go inside a resource")
        .only(&[Statement]),
    habit(r"^let +(\w+(?:-\w+)+)", "a name cannot contain a dash", "use `_` instead"),
    habit(r"^let +\w+ *(: *\w[^=]*)=", "a binding has no declared type", "remove `<1>`"),
    habit(r"^(else)\b", "this `else` follows no `if`", "put it right after the `}` that ends the `if`")
        .only(&[Statement]),
    habit(r"^(end|endif|endfor|fi|done|esac)$", "a block does not end with `<1>`", "put the block between `{` and `}`"),
    habit(r"^(unless)\b", "there is no `unless` statement", "write `if !condition { … }`").only(&[Statement]),
    habit(r"^(while|until|loop|foreach)\b", "there is no `<1>`", "repeat with `for item in list { … }`")
        .only(&[Statement]),
    habit(r"^(case|switch|match)\b", "there is no `<1>`", "write `if … { } else if … { } else { }`, or index a map")
        .only(&[Statement]),
    habit(r"^(return)\b", "there is no `return`", "a state offers a value with `output name = value`"),
    habit(r"^for +(\(.*?\))", "`for` takes no parentheses", "write `for item in list` or `for key, value in map`"),
    habit(r"^if +(\[ .* \]+);", "a condition is an expression, not a shell test", "write `if a == b { … }`"),
    habit(r#"^\w+ +((?:[/~.]|\w+[:@])[^\s{"']*)"#, "the name of a resource needs quotes", "write `\"<1>\"`")
        .only(&[Statement]),
    habit(
        r"^(\w+)\(",
        "a call cannot stand alone",
        "a resource or a state is used as `<1> \"name\" { attribute = value }`; a result is kept with `let`",
    )
    .only(&[Statement]),
    habit(r#"^(?:\w+|"[^"]*"|'[^']*') *(=>)"#, "`=>` does not set a value", "write `=` instead"),
    habit(
        r"^(\w+) *: *[|>][-+]?$",
        "text that spans lines goes in triple quotes",
        "write `<1> = \"\"\"`, then the lines, then `\"\"\"`",
    )
    .only(&[Attribute, Entry]),
    habit(
        r#"^(?:[\w-]+|"[^"]*"|'[^']*') *(:=?)"#,
        "`<1>` does not set a value",
        "write `=` instead, and quote any text",
    )
    .only(&[Attribute, Entry]),
    habit(r"^\w+ *(==)", "`==` compares", "write a single `=` to set a value"),
    habit(r"^(\w+(?:-\w+)+) *[=:]", "a name cannot contain a dash", "use `_` instead").only(&[Attribute, Parameter]),
    habit(r"^(\w+(?:[-./]\w+)+|\d\w*) *=", "this key needs quotes", "write `\"<1>\" = …`").only(&[Entry]),
    habit(r#"^(["'](\w+)["']) *="#, "the name of an attribute has no quotes", "write `<2> = …`").only(&[Attribute]),
    habit(r"^(\w+) *\{", "blocks do not nest inside a resource or a map", "give it a map: `<1> = { … }`")
        .only(&[Attribute, Entry]),
    habit(
        r"^(([A-Z]\S*) +\$?(\w+))",
        "the type of a parameter follows its name",
        "write `<3>: Type`, with a type such as `String`, `Int` or `Bool`",
    )
    .only(&[Parameter]),
];
