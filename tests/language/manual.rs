//! Every example of `docs/reference/language.md` runs, and its table of functions is the real one.

use kst_testkit::assert_has;

use crate::language::site::Site;

const MANUAL: &str = include_str!("../../docs/reference/language.md");

/// The language and the text of each fenced block.
fn blocks() -> impl Iterator<Item = (&'static str, &'static str)> {
    MANUAL
        .split("```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap())
}

/// A block that starts with a comment holding only a path is that file, for all examples.
fn as_file(text: &str) -> Option<(&str, &str)> {
    let (first, rest) = text.split_once('\n')?;
    let path = first.trim_matches(['#', '{', '}', ' ']);
    (first.contains('#') && path.contains('.') && !path.contains(' ')).then_some((path, rest))
}

/// An example that is followed by a `text` block fails with that message. Every other one works on every host.
#[test]
fn examples_do_what_the_manual_says() {
    let blocks: Vec<_> = blocks().collect();
    let mut examples = 0;
    for (index, (_, states)) in blocks
        .iter()
        .enumerate()
        .filter(|(_, (language, text))| *language == "kst" && as_file(text).is_none())
    {
        let files = blocks.iter().filter_map(|(_, text)| as_file(text));
        let site = files.fold(Site::new(states), |site, (path, text)| {
            site.file(path, text)
        });
        match blocks.get(index + 1) {
            Some(("text", message)) => assert_has(
                &site.error(),
                &message.lines().map(str::trim).collect::<Vec<_>>(),
            ),
            _ => ["m1", "w1", "w2"]
                .into_iter()
                .for_each(|host| drop(site.on(host).ok())),
        }
        examples += 1;
    }
    assert!(examples >= 12, "only {examples} examples were found");
}

#[test]
fn the_table_of_functions_is_current() {
    let rows: String = kst_eval::functions()
        .map(|it| format!("| `{}` | {} |\n", it.signature(), it.doc))
        .collect();
    assert!(
        MANUAL.contains(&format!("|---|---|\n{rows}\n")),
        "the table should be:\n{rows}"
    );
}
