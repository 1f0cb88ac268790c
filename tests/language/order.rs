//! The order of statements does not change what they mean.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::language::site::Site;

/// Statement `n`, of one of several forms. It uses the path that statement `earlier` makes known as `_p<earlier>`.
fn statements(n: usize, form: usize, earlier: usize) -> Vec<String> {
    let from = if n == 0 {
        "'/root'".to_owned()
    } else {
        format!("_p{}", earlier % n)
    };
    let (path, rest) = match form {
        0 => (
            format!("{from} + '/{n}'"),
            format!("dir \"${{_p{n}}}\" {{}}"),
        ),
        1 => (
            format!("cert['{n}'].cert"),
            format!("cert '{n}' {{ cert = {from} + '.{n}', key = '/k{n}' }}"),
        ),
        2 => (
            format!("s['{n}'].path"),
            format!("s '{n}' {{ base = {from} }}"),
        ),
        3 => (
            from.clone(),
            format!(
                "if length({from}) % 2 == 0 {{ dir '/even{n}' {{}} }} else {{ dir '/odd{n}' {{}} }}"
            ),
        ),
        4 => (
            from.clone(),
            format!("for x in split({from}, '/') {{ file \"/{n}-${{x}}\" {{ content = x }} }}"),
        ),
        _ => (
            from,
            format!("dir '/shared' {{ mode = '0700', requires = [dir['/r{n}']] }}"),
        ),
    };
    vec![format!("let _p{n} = {path}"), rest]
}

#[test]
fn shuffling_the_statements_keeps_the_catalog() {
    let programs = prop::collection::vec((0..6_usize, 0..8_usize), 1..8).prop_flat_map(|choices| {
        let mut program = vec![
            "state s(base: P) {\n  dir \"${base}/s${name}\" {}\n  output path = \"${base}/s${name}\"\n}".to_owned(),
            "type P = Path".to_owned(),
        ];
        program.extend(choices.into_iter().enumerate().flat_map(|(n, (form, earlier))| statements(n, form, earlier)));
        (Just(program.clone()), Just(program).prop_shuffle())
    });
    let config = Config {
        cases: 150,
        failure_persistence: None,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let meaning = |program: Vec<String>| Site::new(program.join("\n")).ok().meaning();
    let outcome = runner.run(&programs, |(written, shuffled)| {
        prop_assert_eq!(meaning(written), meaning(shuffled));
        Ok(())
    });
    outcome.unwrap();
}
