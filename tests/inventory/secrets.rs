//! Encrypted data, with the real age and ansible-vault as judges.

use std::fs;

use kst_core::value::Value;
use kst_data::{Cipher, CryptError, KeyFiles, Keyring};
use kst_testkit::{Project, assert_has};

use crate::site::Site;

const VAULT: Cipher = Cipher::Vault { label: None };

/// Hosts `a` and `b`, and a vault password.
fn site() -> Site {
    let mut site = Site::new(&[("inventory.ini", "a\nb"), ("password", "correct horse\r\n")]);
    site.keys.vault_passwords = vec![site.path("password")];
    site
}

fn sealed(site: &Site, plain: &str) -> String {
    String::from_utf8(
        Keyring::new(site.keys.clone())
            .seal(plain.as_bytes(), &VAULT, &[])
            .unwrap(),
    )
    .unwrap()
}

fn inline(site: &Site, name: &str, plain: &str) -> String {
    format!(
        "{name}: !vault |\n  {}\n",
        sealed(site, plain).replace('\n', "\n  ")
    )
}

fn secret(value: impl Into<Value>) -> Value {
    value.into().into_secret()
}

#[test]
fn whatever_comes_from_an_encrypted_file_is_secret() {
    let site = site();
    site.write(
        "group_vars/all/plain.yml",
        "db: {user: app, url: 'pg://${db:password}@db'}\ncopy: ${db:port}",
    );
    site.write(
        "group_vars/all/vault.yml",
        sealed(
            &site,
            "db: {password: canary, port: 5432, who: '${db:user}'}",
        ),
    );
    let db = site.var("a", "db");
    let of = |key: &str| db.as_map().unwrap()[key].clone();
    assert_eq!(
        [of("user"), of("password"), of("who")],
        ["app".into(), secret("canary"), secret("app")]
    );
    assert_eq!(
        [of("url"), site.var("a", "copy")],
        [secret("pg://canary@db"), secret(5432)]
    );
}

#[test]
fn errors_in_an_encrypted_file_show_none_of_it() {
    for (name, plain) in [
        ("a.yml", "x: canary\ny: [canary"),
        ("a.yml", "canary: 1\ncanary: 2"),
        ("a.json", "{\"x\": canary}"),
        ("a.toml", "canary = 1\ncanary = canary"),
        ("a.toml", "canary = 1\n[canary.x]"),
    ] {
        let site = site();
        site.write(&format!("host_vars/{name}"), sealed(&site, plain));
        let error = site.try_vars("a").unwrap_err();
        assert!(error.contains(name) && !error.contains("canary"), "{error}");
    }
    let site = site();
    site.write(
        "host_vars/a.yml",
        sealed(&site, "x: ${canary:canary}\ny: '{{ canary }}'"),
    );
    assert!(!(site.unusable("a", "x") + &site.unusable("a", "y")).contains("canary"));
}

#[test]
fn a_missing_key_matters_only_where_it_must() {
    let mut site = site();
    site.write("host_vars/a.yml", sealed(&site, "x: 1"));
    site.write(
        "host_vars/b.yml",
        inline(&site, "token", "${not:a} {{ reference }}") + "plain: 1",
    );
    assert_eq!(site.var("b", "token"), secret("${not:a} {{ reference }}"));
    site.keys = KeyFiles::default();
    assert_eq!(site.select(&["all"]).unwrap(), "a b");
    assert_eq!(site.var("b", "plain"), Value::Int(1));
    assert_has(
        &site.unusable("b", "token"),
        &["host_vars/b.yml:", "--vault-password-file"],
    );
    assert_has(
        &site.try_vars("a").unwrap_err(),
        &["cannot decrypt host_vars/a.yml", "--vault-password-file"],
    );
}

#[test]
fn every_password_is_tried_and_may_come_from_a_program() {
    let mut site = site();
    site.write(
        "host_vars/a.yml",
        format!("\u{feff}{}", sealed(&site, "x: 1").replace('\n', "\r\n")),
    );
    site.write("wrong", "other");
    site.keys.vault_passwords = vec![site.path("wrong")];
    assert_has(&site.try_vars("a").unwrap_err(), &["password is wrong"]);
    site.program("helper", "echo correct horse");
    site.keys.vault_passwords.push(site.path("helper"));
    assert_eq!(site.var("a", "x"), secret(1));
}

#[test]
fn damage_is_never_read_as_data() {
    let site = site();
    let (keyring, whole) = (Keyring::new(site.keys.clone()), sealed(&site, "x: 1"));
    for length in (15..whole.len() - 1).step_by(31) {
        assert!(
            keyring.open(&whole.as_bytes()[..length]).is_err(),
            "cut at {length}"
        );
    }
    assert_eq!(
        keyring.open(whole.replace("1.1", "1.3").as_bytes()),
        Err(CryptError::UnknownVaultFormat)
    );
    assert_eq!(keyring.open(b"x: 1"), Ok(None));
    site.write("host_vars/a.yml.age", "x: 1");
    assert_has(&site.try_vars("a").unwrap_err(), &["not encrypted"]);
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn ansible_vault_and_kst_read_each_other() {
    let site = site();
    site.write("host_vars/a/old.yml", "old: 1\n");
    site.write("host_vars/a/new.yml", "new: sixteen_by\n");
    site.run(
        "ansible-vault",
        &[
            "encrypt",
            "--vault-password-file",
            "password",
            "host_vars/a/old.yml",
        ],
    );
    site.run(
        "ansible-vault",
        &[
            "encrypt",
            "--vault-id",
            "prod@password",
            "host_vars/a/new.yml",
        ],
    );
    let value = site.run(
        "ansible-vault",
        &[
            "encrypt_string",
            "--vault-id",
            "password",
            "--name",
            "inline",
            "grüße",
        ],
    );
    site.write("host_vars/a/inline.yml", value);
    assert_eq!(
        ["old", "new", "inline"].map(|name| site.var("a", name)),
        [secret(1), secret("sixteen_by"), secret("grüße")]
    );

    let labelled = Cipher::detect(&fs::read(site.path("host_vars/a/new.yml")).unwrap()).unwrap();
    assert_eq!(
        labelled,
        Cipher::Vault {
            label: Some("prod".into())
        }
    );
    for cipher in [VAULT, labelled] {
        site.write(
            "ours",
            Keyring::new(site.keys.clone())
                .seal(b"one whole block\n", &cipher, &[])
                .unwrap(),
        );
        let plain = site.run(
            "ansible-vault",
            &["decrypt", "--vault-id", "password", "--output", "-", "ours"],
        );
        assert_eq!(plain, "one whole block\n");
    }
}

#[test]
#[ignore = "needs the lab: run tests/run"]
fn age_and_kst_read_each_other() {
    let mut site = site();
    site.run("age-keygen", &["-o", "key"]);
    site.run("age-keygen", &["-o", "stranger"]);
    site.write("plain", "x = 1\n");
    site.write("host_vars/.keep", "");
    site.run(
        "age",
        &["-e", "-i", "key", "-o", "host_vars/a.toml.age", "plain"],
    );
    let armored = site.run("age", &["-e", "-a", "-i", "key", "plain"]);
    site.write("host_vars/b.toml", armored.replace('\n', "\r\n"));
    assert_has(
        &site.try_vars("a").unwrap_err(),
        &["no identity", "KST_AGE_IDENTITY"],
    );
    site.keys.age_identities = vec![site.path("stranger")];
    assert_has(&site.try_vars("a").unwrap_err(), &["among its recipients"]);
    site.keys.age_identities = vec![site.path("key")];
    assert_eq!(
        [site.var("a", "x"), site.var("b", "x")],
        [secret(1), secret(1)]
    );

    let keyring = Keyring::new(site.keys.clone());
    for cipher in [Cipher::Age, Cipher::ArmoredAge] {
        let ours = keyring
            .seal(b"ours", &cipher, &keyring.own_recipients().unwrap())
            .unwrap();
        assert_eq!(
            keyring.open(&ours[..ours.len() - 40]),
            Err(CryptError::Damaged)
        );
        site.write("ours", ours);
        assert_eq!(site.run("age", &["-d", "-i", "key", "ours"]), "ours");
    }
}

#[test]
fn a_plan_shows_no_key_that_a_file_has_already() {
    let wireguard = format!("PrivateKey = canary{}=", "A".repeat(37));
    let pem_in_base64 = "tls.key: LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tcanary";
    let project = Project::new();
    project.states(r#"file "${vars.root}/old" { content = "new" }"#);
    let plan_over = |old: &str| {
        fs::write(project.root().join("old"), old).unwrap();
        project.kst(&["plan", "local"]).unwrap()
    };
    for key in [
        &wireguard,
        pem_in_base64,
        "AGE-SECRET-KEY-PQ-1canary",
        r#"{"kty": "OKP", "d": "canary"}"#,
    ] {
        let plan = plan_over(key);
        assert!(
            plan.contains("the diff is not shown") && !plan.contains("canary"),
            "{plan}"
        );
    }
    assert_has(&plan_over("private_key = /etc/ssl/canary.key"), &["canary"]);
}
