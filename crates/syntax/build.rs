//! Compiles `grammar/kst.pest` into one function for each rule, for `src/parser.rs` to include.
//!
//! pest reads, checks and optimises the grammar. Its own generated parser is not used, because it records every
//! attempt for error messages, which a grammar that accepts any text never needs, and is ten times slower for it.

use std::path::PathBuf;
use std::{env, fs};

use pest_meta::ast::RuleType;
use pest_meta::optimizer::{OptimizedExpr as Expr, OptimizedRule as Rule};

const GRAMMAR: &str = "../../grammar/kst.pest";

fn main() {
    println!("cargo::rerun-if-changed={GRAMMAR}");
    let grammar = fs::read_to_string(GRAMMAR).expect("the grammar is readable");
    let (_, rules) =
        pest_meta::parse_and_optimize(&grammar).unwrap_or_else(|errors| panic!("{}", errors[0]));
    let recorded = rules.iter().filter(|rule| rule.ty != RuleType::Silent);
    let variants: String = recorded.map(|rule| format!("r#{},\n", rule.name)).collect();
    let functions: String = rules.iter().map(function).collect();
    let code = format!(
        "#[derive(Debug, Clone, Copy, PartialEq, Eq)]\npub enum Rule {{\n{variants}}}\n{functions}"
    );
    let target = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it")).join("rules.rs");
    fs::write(target, code).expect("OUT_DIR is writable");
}

fn function(Rule { name, ty, expr }: &Rule) -> String {
    let end = expression(expr);
    let body = match ty {
        RuleType::Silent => end,
        RuleType::Normal => {
            format!("let node = p.open(Rule::r#{name}, at); let end = {end}; p.close(node, end)")
        }
        RuleType::Atomic => format!(
            "let saved = p.save(); let end = {end}?; p.leaf(saved, Rule::r#{name}, at..end)"
        ),
        _ => panic!("the rule `{name}` is {ty:?}, which build.rs does not compile"),
    };
    format!("pub(super) fn r#{name}(p: &mut Parser, at: usize) -> Option<usize> {{ {body} }}\n")
}

/// Code that gives the end of a match that starts at `at`. Where it gives `None`, it leaves the parser `p` as it was.
fn expression(expr: &Expr) -> String {
    match expr {
        Expr::Str(text) => format!("p.literal(at, {})", bytes(text)),
        Expr::Range(low, high) => format!(
            "p.byte(at, |byte| (*{}..=*{}).contains(&[byte]))",
            bytes(low),
            bytes(high)
        ),
        Expr::Skip(ends) => {
            let ends: Vec<_> = ends
                .iter()
                .map(|end| format!("p.literal(at, {}).is_some()", bytes(end)))
                .collect();
            format!("p.skip_until(at, |at| {})", ends.join(" || "))
        }
        Expr::Ident(name) => match name.as_str() {
            "ANY" => "p.character(at)".into(),
            "EOI" => "p.end_of_text(at)".into(),
            "DROP" => "p.pop(at)".into(),
            "ASCII_ALPHA" => "p.byte(at, |byte| byte.is_ascii_alphabetic())".into(),
            "ASCII_DIGIT" => "p.byte(at, |byte| byte.is_ascii_digit())".into(),
            _ => format!("r#{name}(p, at)"),
        },
        Expr::Push(pushed) if **pushed == Expr::Str(String::new()) => "p.push(at)".into(),
        Expr::PosPred(inner) => lookahead(inner, "is_some"),
        Expr::NegPred(inner) => lookahead(inner, "is_none"),
        Expr::Seq(first, rest) => format!(
            "({{ let saved = p.save();
                let end = match {} {{ Some(at) => {}, None => None }};
                if end.is_none() {{ p.restore(saved) }}
                end }})",
            expression(first),
            expression(rest)
        ),
        Expr::Choice(first, rest) => {
            format!(
                "(match {} {{ None => {}, end => end }})",
                expression(first),
                expression(rest)
            )
        }
        Expr::Opt(inner) => format!("{}.or(Some(at))", expression(inner)),
        Expr::Rep(inner) => {
            format!(
                "({{ let mut at = at; while let Some(end) = {} {{ at = end }} Some(at) }})",
                expression(inner)
            )
        }
        Expr::RestoreOnErr(inner) => expression(inner),
        _ => panic!("the grammar has `{expr}`, which build.rs does not compile"),
    }
}

fn lookahead(inner: &Expr, test: &str) -> String {
    let end = expression(inner);
    format!(
        "({{ let saved = p.save(); let end = {end}; p.restore(saved); end.{test}().then_some(at) }})"
    )
}

/// Only ASCII is matched byte by byte, so that every match ends between two characters.
fn bytes(text: &str) -> String {
    assert!(
        text.is_ascii(),
        "the grammar has the text {text:?}, which is not ASCII"
    );
    format!("b{text:?}")
}
