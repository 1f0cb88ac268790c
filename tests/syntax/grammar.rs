//! kst compiles `grammar/kst.pest` itself. The parser that pest generates from it is the judge.

use std::path::Path;

use pest::Parser;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/kst.pest"]
struct Grammar;

/// The other tests of this folder call this with their texts: valid, mistaken, damaged and random ones.
#[track_caller]
pub fn assert_pest_agrees(text: &str) {
    let pairs = Grammar::parse(Rule::file, text).expect("the grammar accepts any text");
    let expected: Vec<_> = pairs
        .flatten()
        .filter(|pair| pair.as_rule() != Rule::EOI)
        .map(|pair| {
            let (rule, span) = (pair.as_rule(), pair.as_span());
            let descendants = pair.into_inner().flatten().count();
            format!("{rule:?} {}..{} +{descendants}", span.start(), span.end())
        })
        .collect();
    let found: Vec<_> = kst_syntax::matches(text)
        .iter()
        .map(|it| format!("{:?} {}..{} +{}", it.rule, it.start, it.end, it.descendants))
        .collect();
    assert_eq!(found, expected, "in\n{text}");
}

#[test]
fn pest_reads_the_standard_library_and_the_examples_alike() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (mut pending, mut checked) = (vec![root.join("stdlib"), root.join("states")], 0);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "kst") {
            assert_pest_agrees(&std::fs::read_to_string(path).unwrap());
            checked += 1;
        }
    }
    assert!(checked > 10, "only {checked} files were found");
}
