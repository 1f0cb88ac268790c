//! After a mistake the rest of the file still parses, other mistakes are still found, and secrets stay hidden.

use crate::syntax::mistakes::rendered;
use crate::syntax::outline;

fn lines_with_errors(text: &str) -> Vec<usize> {
    let (_, errors) = outline::parse(text);
    errors
        .iter()
        .map(|error| {
            text[..error.labels[0].span.range().start]
                .matches('\n')
                .count()
                + 1
        })
        .collect()
}

#[test]
fn independent_mistakes_are_all_reported() {
    let text = r#"let a = 1.5
state s(p = 1, q: Int,
  r: ) {
  if x and y {
    file "/a" {
      mode => "0644"
      owner = $user
      env = {
        A: 1
        B = 2
        C = [1 2]
      }
    }
  } else {
  }
}
let b = ["\q",
  "\w"]
"#;
    assert_eq!(lines_with_errors(text), [1, 2, 3, 4, 6, 7, 9, 11, 17, 18]);
}

#[test]
fn what_surrounds_a_mistake_is_kept() {
    for (text, expected) in [
        ("let a = 1 +\nlet b = 2", "let a=BROKEN; let b=2"),
        ("let a = [1,\ndir \"/b\" {}", "let a=BROKEN; dir \"/b\" {}"),
        ("???\n!!!\nlet b = 2", "BROKEN; let b=2"),
        (
            "x \"y\" {\n  a: 1\n  b = 2 2\n  c = 3\n}",
            "x \"y\" {b=BROKEN, c=3}!",
        ),
        (
            "x \"y\" {\n  a = 1\nx \"z\" {}",
            "x \"y\" {a=1}!; x \"z\" {}",
        ),
        ("if a and b {\n  let c = 1\n}", "if BROKEN {let c=1}"),
        (
            "state s(a = 1, b: Int) {}",
            "state s(a: Any=BROKEN, b: Int) {}",
        ),
    ] {
        let (file, errors) = outline::parse(text);
        assert!(!errors.is_empty(), "{text}");
        assert_eq!(outline::statements(&file.statements), expected, "{text}");
    }
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    let (file, errors) = outline::parse(&"let a = $b\n".repeat(1000));
    assert_eq!(file.statements.len(), 1000);
    assert_eq!(errors.len(), 51);
    assert!(errors[50].message.contains("the rest are not shown"));
}

#[test]
fn errors_never_quote_a_secret() {
    for text in [
        "let a = secret(\"canary\") oops",
        "let a = secret('canary')\nlet b = 1.5",
        "let a = secret(\"x${y}canary\") + 1.5",
        "let a = secret(join([\"canary\", 'canary'], \")canary\"));",
        "let a = secret(\"canary\\canary\")",
        "let a = secret(\"canary",
        "let a = secret(\"can\"canary\")",
        "let a = secret(\"x\ncanary\")",
        "let a = secret(\"${canary:-canary}\")",
        "let a = secret(“canary”)",
        "let a = secret(canary!1)",
        "let a = secret(1canary)",
        "let a = secret (\"canary\")",
        "let a = secret(\"\"\"\n  canary\n\n  canary\n\"\"\" oops)",
        "let a = [\"open, secret(\"canary\")]",
        "let a = \"secret(\" + secret(\"canary\");",
        "x \"y\" { a => secret(\"canary\") }",
        "x \"y\" { a = {{ secret(\"canary\") }} }",
        "- password: secret('canary')",
        "# let a = secret(\"canary\")\nlet b = 1.5",
    ] {
        let shown = rendered(text).concat();
        assert!(
            shown.contains("***") && !shown.contains("anary"),
            "{text}\n{shown}"
        );
    }
}

#[test]
fn only_the_strings_of_a_secret_are_concealed() {
    let source = kst_core::SourceMap::default().add(
        "site.kst",
        "let a = [secret(f(\"é\", b)), \"c\"]".to_owned(),
    );
    assert!(kst_syntax::parse(&source).1.is_empty());
    assert_eq!(source.printable(), "let a = [secret(f(\"**\", b)), \"c\"]");
}
