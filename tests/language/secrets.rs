//! A secret stays one, and no error shows it.

use kst_data::{Cipher, KeyFiles, Keyring};
use kst_testkit::assert_has;

use crate::language::site::{Site, probe, probed, value};

#[test]
fn whatever_is_computed_from_a_secret_is_secret() {
    for expression in [
        r#""a${secret("s")}""#,
        "secret(1) + 1",
        "secret('s') == 's'",
        "'s' in [secret('s')]",
        "length(secret('s'))",
        "sha256(secret('s'))",
        "to_json({ a = [secret('s')] })",
        "join(['a', secret('s')], ',')",
        "sort([secret('b'), 'a'])",
        "secret({ a = 1 }).a",
        "{ s = 1 }[secret('s')]",
        "keys(secret({ a = 1 }))",
        "[x for x in secret([1])]",
        "[x for x in [1] if secret(true)]",
        r#"{ "${secret("s")}" = 1 }"#,
        "if secret(true) { 1 } else { 2 }",
        "secret(false) || true",
        "secret('s') ?? 'x'",
        "merge({ a = secret({ b = 1 }) }, { a = { c = 2 } }).a",
        "flatten([secret([1])])[0]",
        "hosts[secret('w1')].address",
    ] {
        assert!(value(expression).is_secret(), "{expression}");
    }
}

#[test]
fn what_only_stands_beside_a_secret_is_not() {
    for expression in [
        "{ a = secret('s'), b = 1 }.b",
        "merge({ a = secret('s') }, { b = 1 }).b",
        "([secret('s')] + [1])[1]",
        "keys({ a = secret('s') })",
        "'a' in { a = secret('s') }",
        "secret('s') != null",
        "secret({}).a ?? 1",
    ] {
        assert!(!value(expression).holds_secret(), "{expression}");
    }
}

#[test]
fn no_error_shows_a_secret() {
    for states in [
        "dir \"/${s}\" {}",
        "dir '/a' { requires = [dir[s]] }",
        "dir '/a' { requires = [s] }",
        "dir '/a' { requires = [dir['/b'] at s] }",
        "dir '/a' { mode = s }",
        "dir '/a' { ensure = s }",
        "dir '/a' { owner = 'x' }\ndir '/a' { owner = s }",
        "assert false, \"it is ${s}\"",
        "on s { dir '/a' {} }",
        "project \"${s}\"",
        "for x in s {}",
        "if s {}",
        "let _x = int(s)",
        "let _x = { a = 1 }[s]",
        "let _x = hosts[s]",
        "let _x = host[s]",
        "let _x = ca['k'][s]",
        "let _x = facts[s]",
        "let _x = [1][s]",
        "let _x = { \"${s}\" = 1 }.canarx",
        "let _x = { \"${k}\" = 1 for k in [s, s] }",
        "let _x = from_yaml(\"${s}: 1\\n${s}: 2\")",
        "let _x = matches('a', \"(${s}\")",
        "let _x = read(s)",
        "let _x = template(s)",
        "let _x = template('t', { s = s })",
        "state t(p: { a: Int }) {}\nt 't' { p = { \"${s}\" = 1 } }",
        "state t(p: Map(Int)) {}\nt 't' { p = { \"${s}\" = 'x' } }",
        "state t(p: Secret, n: Int) {}\nt 't' { p = \"canary\", n = s }",
        "kubeconfig '/k' { token = 'canary', server = = }",
        "let _x = [s, secret('canary'), nope]",
    ] {
        let site = Site::new(format!("let s = secret(read('s'))\n{states}"))
            .file("s", "canary")
            .file("t", "{{ s | int }}");
        for run in [site.run(), site.with_facts_of(&[]).run()] {
            assert!(
                !run.output.contains("canary") && !format!("{:?}", run.ids()).contains("canary"),
                "{}",
                run.output
            );
            assert!(
                !run.errors().is_empty() || !run.facts_wanted.is_empty(),
                "{states}"
            );
        }
    }
}

#[test]
fn no_error_shows_the_password_in_a_url() {
    for password in ["canary".to_owned(), "canary".repeat(20)] {
        for attribute in ["dns", "requires", "lifetime"] {
            let site = Site::new(format!(
                "cert 'a' {{ cert = '/a', key = '/b', {attribute} = vars.url }}"
            ));
            let error = site
                .vars(&format!("url: https://bob:{password}@example.com"))
                .error();
            assert!(
                error.contains("https://***@") && !error.contains("canary"),
                "{error}"
            );
        }
    }
}

#[test]
fn read_gives_text_and_keeps_private_keys_secret() {
    let site = probe("[read('files/a'), read('key')]")
        .file("files/a", "${x} {{ y }}\r\n")
        .file("key", "-----BEGIN EC PRIVATE KEY-----");
    let read = probed(&site);
    let [plain, key] = read.as_list().unwrap() else {
        panic!("two items")
    };
    assert_eq!(*plain, "${x} {{ y }}\r\n".into());
    assert!(key.is_secret());
    assert!(
        probed(&probe("read('pgp')").file("pgp", "-----BEGIN PGP PRIVATE KEY BLOCK-----"))
            .is_secret()
    );
    assert!(
        !probed(&probe("read('script')").file("script", "grep client-key-data: admin.conf"))
            .is_secret()
    );
    assert_has(
        &probe("read('b')").file("b", [0x80, 0xff]).error(),
        &["not UTF-8", "`source`"],
    );
}

#[test]
fn read_decrypts() {
    let mut site = probe("read('token')").file("password", "sesame\n");
    let keys = KeyFiles {
        vault_passwords: vec![site.project.path("password")],
        ..KeyFiles::default()
    };
    site.project.file(
        "token",
        Keyring::new(keys.clone())
            .seal(b"canary", &Cipher::Vault { label: None }, &[])
            .unwrap(),
    );
    assert_has(&site.error(), &["cannot decrypt token"]);
    site.keys = keys;
    assert_eq!(
        probed(&site),
        kst_core::value::Value::from("canary").into_secret()
    );
}
