//! Habits that show in the text around the place where the grammar stopped, `‸`. The first that fits is reported.

use super::definition::Extent::Heredoc;
use super::definition::{AS_REQUIRES, Habit, NO_ARROWS, habit};
use crate::mistake::context::Place::{Attribute, Entry, Parameter, Statement};

const IF_ELSE: &str = "write `if condition { this } else { that }`";
const ONE_NAME: &str = "a resource has one name, not a list of them";
const AS_LOOP: &str = "declare one for each: `for name in [\"a\", \"b\"] { <2> name { … } }`";

pub const HABITS: &[Habit] = &[
    habit(r"(\w+:?‸:?//[^\s,\]})]*)", "a URL needs quotes", "write `\"<1>\"`"),
    habit(
        r#"(?:^|\{)\s*(([a-z][\w.]*)‸\[("[^"]*"|'[^']*')\]) *\{"#,
        "brackets refer to a resource, and do not declare one",
        "write `<2> <3> { … }`",
    )
    .only(&[Statement]),
    habit(r"(?:^|\{)\s*(([a-z][\w.]*)(?: +‸\[| *‸\{ *\[|‸\[[^\]]*,)[^\]]*\]?)", ONE_NAME, AS_LOOP).only(&[Statement]),
    habit(r#"(?:^|\{)\s*(([a-z][\w.]*) +(?:"[^"]*"|'[^']*') *‸(?:,? *(?:"[^"]*"|'[^']*'))+) *\{"#, ONE_NAME, AS_LOOP)
        .only(&[Statement]),
    habit(r"‸(//)", "a comment starts with `#`", "write `#` instead of `//`"),
    habit(r"‸(/\*)", "a comment starts with `#`", "start each line of the comment with `#`"),
    habit(r"‸(; *(then|do))\b", "a block is written in braces", "write `{` instead of `; <2>`, and end it with `}`"),
    habit(r"‸(;) *(#.*)?$", "a line does not end with `;`", "remove it"),
    habit(r"‸(;)", "`;` separates nothing", "start a new line instead").only(&[Statement]),
    habit(r"‸(;)", "`;` separates nothing", "write `,` instead, or start a new line"),
    habit(r"‸(“|”|„|‘|’|«)", "`<1>` is a typographic quote", "write a plain `\"` at both ends of the string"),
    habit(
        r"‸(\xC2\xA0|\xE2\x80[\x80-\x8F\xAF]|\xEF\xBB\xBF)",
        "this is an invisible character",
        "delete it, or type a plain space",
    ),
    habit(r"‸(`[^`]*`?)", "backticks do not make a string", "use `\"…\"`; to run a command, declare an `exec`"),
    habit(
        r"((?:‸\{|\{‸)\{ *(.*?) *\}\})",
        "`{{ … }}` works only in templates",
        "write the expression by itself, `<2>`, or inside a string as `\"${<2>}\"`",
    ),
    habit(
        r"‸(\$\{([^}]*)\})",
        "`${…}` works only inside a string",
        "write `<2>` by itself, or put quotes around the text",
    ),
    habit(r"‸(\$\()", "nothing is run while a file is evaluated", "declare an `exec`, and use its `.stdout`"),
    habit(r"‸(\$(?:::)?(\w+))", "a name has no `$`", "write `<2>`"),
    habit(
        r#"(‸<<[-~]? *["']?(\w+)["']?)"#,
        "there are no here-documents",
        "put the lines between `\"\"\"` and `\"\"\"`, or between `'''` and `'''` to take them as they are",
    )
    .covering(Heredoc),
    habit(r"‸(->|~>|<-|<~)", NO_ARROWS, AS_REQUIRES),
    habit(r"‸(and)\b", "`and` is written `&&`", "write `a && b`"),
    habit(r"‸(or)\b", "`or` is written `||`", "write `a || b`; for a default, `a ?? b`"),
    habit(r"‸(not +in|! *in)\b", "there is no `<1>`", "write `!(item in list)`"),
    habit(
        r"‸(is +(?:not +|un)?defined)\b",
        "there is no `<1>`",
        "write `(x ?? null) != null`, or give a default: `x ?? 1`",
    ),
    habit(r"‸(is(?: +not)?)\b", "there is no `<1>`", "compare with `==` or `!=`; nothing is written `null`"),
    habit(r"\b(not) +‸", "`not` is written `!`", "write `!condition`"),
    habit(r"‸(elif|elsif|elseif)\b", "`<1>` is written `else if`", "write `} else if condition {`"),
    habit(r"‸(\?) .* : ", "there is no `? :` operator", IF_ELSE),
    habit(
        r"‸(\?) *\{",
        "there are no selectors",
        "index a map: `{ debian = \"apache2\" }[facts.os.family] ?? \"httpd\"`",
    ),
    habit(r"‸(if) .* else\b", "the condition comes first", IF_ELSE),
    habit(r"‸(then)\b", "`then` is written with braces", IF_ELSE),
    habit(r"‸(\| *(?:default|d)\((.*?)\))", "there are no filters", "write `value ?? <2>`"),
    habit(r"‸(\| *(\w+))\(", "there are no filters", "call a function, with the subject first: `<2>(value, …)`"),
    habit(r"‸(\| *(\w+))", "there are no filters", "call a function, `<2>(value)`; a logical or is `||`"),
    habit(
        r"= *‸([|>][-+]?)$",
        "text that spans lines goes in triple quotes",
        "write `\"\"\"`, the lines, then `\"\"\"`",
    ),
    habit(r"‸(&) ", "`&` is not an operator", "write `&&`"),
    habit(r"([=!]=‸=|<‸>)", "`<1>` is not an operator", "compare with `==` or `!=`"),
    habit(r"‸([=!]~)", "`<1>` is not an operator", "test for a part of a string with `contains(text, part)`"),
    habit(r"‸(~) ", "`~` does not join strings", "interpolate them: `\"${a}${b}\"`"),
    habit(r"\b(?:if|assert) .*‸(=)[^=>]", "`=` does not compare", "write `==`"),
    habit(
        r"\b(?:if|for|on|state)\b.*‸(:)$",
        "a block is written in braces, not after a colon",
        "write `{`, and end it with `}`",
    ),
    habit(
        r"[\[{] *‸(for)\b",
        "the value comes before `for`",
        "write `[f(x) for x in list]` or `{ \"${k}\" = v for k, v in map }`",
    ),
    habit(r"\[[-\w ]*‸(:)[-\w ]*\]", "there are no slices", "write `[list[i] for i in range(from, to)]`"),
    habit(r"\d(‸?\.\.=?)\w", "there is no `..` operator", "write `range(from, to)`; it stops before `to`"),
    habit(r"[=\[(,] *(‸(?:~?/|\.\.?/)[^\s,\]})]*|\w+‸[:@][^\s,\]})]+)", "`<1>` needs quotes", "write `\"<1>\"`"),
    habit(r#"\b(f)‸["']"#, "a string has no prefix", "remove the `f`, and write `${name}` in double quotes"),
    habit(r#"\b(r)‸["']"#, "a string has no prefix", "remove the `r`; a string in single quotes is raw"),
    habit(
        r"[(,] *(\w+ *‸=)[^=]",
        "functions take no named arguments",
        "pass the values in order, or as a map: `{ name = value }`",
    )
    .only(&[Statement, Attribute, Entry]),
    habit(
        r"‸(\\)$",
        "a backslash does not continue a line",
        "remove it; an expression goes on after an operator or inside brackets",
    ),
    habit(
        r"^\s*‸(&&|\|\||\?\?|\+) ",
        "a line cannot start with `<1>`",
        "move it to the end of the line above, or put the whole expression in parentheses",
    ),
    habit(r"\w( +)‸[\[(]", "a space cannot come before this bracket", "remove the space, or add the missing comma"),
    habit(
        r"\b([A-Z]\w*)‸[\[<](\w+)[\]>]",
        "the argument of a type goes in parentheses",
        "write `List(<2>)` or `Map(<2>)`",
    )
    .only(&[Parameter, Statement]),
    habit(r"\w *= *([A-Za-z]\w* +‸[A-Za-z][\w .-]*)$", "text needs quotes", "write `\"<1>\"`")
        .only(&[Attribute, Entry]),
    habit(
        r#"(")‸\w"#,
        "this quote ends the string",
        "write `\\\"` for a quote inside a string, or use single quotes around it",
    ),
    habit(
        r"(')‸\w",
        "this quote ends the string",
        "a string in single quotes cannot hold one; use double quotes, or `'''`",
    ),
];
