//! Encrypted data, with the real age and ansible-vault as judges.

use std::fs;

use kst_core::value::Value;
use kst_data::{Cipher, CryptError, KeyFiles, Keyring};
use kst_testkit::{Project, assert_has};

use crate::inventory::site::Site;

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
    let stranger = site
        .run("age-keygen", &["-y", "stranger"])
        .trim()
        .to_owned();
    let recipients = [stranger, keyring.own_recipients().unwrap().remove(0)];
    // The sizes stand around the ends of the format's chunks.
    for size in [0, 1, 65_535, 65_536, 65_537, 131_072] {
        let plain = "x".repeat(size);
        site.write("plain", &plain);
        for (cipher, armor) in [
            (Cipher::Age, "--armor=false"),
            (Cipher::ArmoredAge, "--armor"),
        ] {
            site.write(
                "ours",
                keyring
                    .seal(plain.as_bytes(), &cipher, &recipients)
                    .unwrap(),
            );
            for key in ["key", "stranger"] {
                assert!(
                    site.run("age", &["-d", "-i", key, "ours"]) == plain,
                    "{size}"
                );
            }
            site.run(
                "age",
                &[
                    "-e", armor, "-i", "stranger", "-i", "key", "-o", "theirs", "plain",
                ],
            );
            let theirs = fs::read(site.path("theirs")).unwrap();
            assert!(
                keyring.open(&theirs) == Ok(Some(plain.clone().into())),
                "{size}"
            );
        }
    }
}

/// Keys that protect nothing else. The first file is from kst 0.1, which adds a decoy recipient; the second from age 1.3.
const CLASSIC_KEY: &str =
    "AGE-SECRET-KEY-1DWNJT6WH0P98HJ6TWSYFRVRT8PKM266NV0HC3YERP89JYT9S3DTQ06JV39";
const CLASSIC_FILE: &str = "\
-----BEGIN AGE ENCRYPTED FILE-----
YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBFTjN4QUxGM0VNL0xVNy9S
VlBmM0pQS1Fielp4NGJwWUpZQk5PS3pNVERBClhDckZLRCtYRXFZSXowUHhlVGhM
NVUvT3FxSkxKWFdnVk9wVHJjR21CYlkKLT4gJGtvYmwkcS1ncmVhc2UgLjQnLDpB
ClFsUnlFZUNZaXBRYWN1ejFFeVFMU3BGcXJVSzBiZ3ZJNTNjCi0tLSBOc2ZNQXV2
NURqMGJkdWd2VnNmS2JoY2VyYWdxUi8zZXU3TUdDSHl4NFQ0Cg0S2yJKOuKqFxao
2cTTV7NXzp9PHkjWBGBYtVlb9djehckuWaMP
-----END AGE ENCRYPTED FILE-----
";
const POST_QUANTUM_KEY: &str =
    "AGE-SECRET-KEY-PQ-1QZTZ2E4NL0FMH594S77MJ34C2ZZNE7ETK7NNAXDZWKTRWNHXYXYQX07DZS";
const POST_QUANTUM_FILE: &str = "\
-----BEGIN AGE ENCRYPTED FILE-----
YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IG1sa2VtNzY4eDI1NTE5IFNPSy95OXVJ
aFF1NVVHTmJFRkMrQzZBakl1aG9Ud05uZXZQRVZrOEpYRHZPM3RuR2wyTzVqeW5a
b1ZtLzBCUGFFdStGZ3Rqd2RLdWVWdVY5dzlJWXRSRnAyby9rUFNyU0VmMHJVNzNq
dmYzeVQxdmpuN21HSUY5VXJudXFkZFlHZVZ0ZC9pZFdIRjQyZmRlQ1htZnJxQ3VI
bE56dFlDNlBpNTNReTdJYk8wYkN4WEozcjJTamJDa2hld0dhR2tjSERObWt4Wm1r
YnZWRFFZNDEzbnpPeFQ3NVIyREd1ZVhVa2VEMzZRNGpWczB6UlpsbnNuS1k4dG91
Y09DV21mcVh0RVFDWG9vakdFMlZ3TzMxYTREWFVGa1lGdm9Benl5QXRsUC92NWdk
am5wQkIzUE80WEluMnJjRHJGNCtsYVVVN3ZSSnBUNERGMFhhRVprZVZJTGtZdFV1
MURacDlUU1N2N0w2OVd0ejFkdHVhTGZkV3FONjdMc0RDbTJyZG91WHY0YkZhNnlF
TC9uazZ1UW5tR0h3TGliSENkR3hoK284UTRXTWxuVHdvVzcvMUFKZFBQeXd2TUhD
bWhWUlh2RkpPY2ExSHJPN1ZuWG80aDV0c2U5ajBsK0xKeFM2aERRaHoyc3dtTjNW
b3YzZ3VVWHYxazhPOWpoMkkyTmQyVWFMSTJDTWY3NzdaaGJrRWJaNUZBNHQyUDNE
SGJKck04TGdMTVpWSmgyc2d1R2FhRkVFNzRuMFR5MkV1bWZLMTZHNjZUZ3E4eDcy
ZkkySS93OGNYbCtmZnlUNW1jdGlwSGhQRG9ZVjFhV0lHU0pXUmxYNmFtWUJUeXZB
aFRSQTJkSStyazc2TFFueXNtbXJwTmRybnBkY3h0TklxZDFGMW5TaTFNUmNxNkZs
eEYwaGNjUFk0OUZraGtFTnRpOUFnRVlzOXMyTUFaQzQ5dWxBU2xFa1VjV0JGWHRr
YmRkUFhRdGxTRzk1MWxMM1RFM1RPb0NlTzlnbFlrWWlBSDJra3oxRTFwTE1Nbmdi
c2V6MlRSaGFzVTBRc3JWc2hXWjB3c2hUUU01Zkt4TmNRbm5oMTlMcVlRN2R1Yjly
UkMycFdxQ281SldpSkRDOWFZcEJ3R1pZRCtXSVJCOHMvQkxybkdJUDFYbDlrY1pG
VGM3bW9vMFpkcFc1a3VTVHh5S0dGTEhWNm9hQW5kMTZMVjgySnFRejVwMlN6b2pD
U0xRMVpnNTNKQm1Qc21vYm4zOG9GVXlLeEtVTTJtanUrQ1dwWTFKS0tDWnVXaGZS
UXRIdXNhcmdaUTZXTXFSdGtVV1NFR3NBNVcrQlQ5QWlVa0hoYzVPS25xc3lTOWtk
a2V5K1R2UFc5T3U1N1lmYW9xNFBpTVlsVEtBbHAyT2t5WnEvUE5NOTV3cktXWDlO
ajBieVNKbTRrQ0ZyTE1HN0YzRURlWk9pdllIVExmK2dkVjFoZHZEam54TmJ6aDl0
b3JpWGhVNGwzMzVmSmtudUttbzZMNFJDb2hnMGJjKzlrRjVDVEpsa0tyTjlqSUZx
bjA3K1VLTHU1K1dJR3g4QXJFK0M3Q1ZiN2NOR2JPOHN1dERUWXFqZGZEckY0NmxC
OTMrRmJ6QWI1ZFBUcG1McnZ4TDdhMUdPR2lyOHREdGNhZ3JyNzVaYXpSRzB2ejJj
VHhqV3gvcEg0UXppOTczTXRTUmp1ZkYvYlppdTRZaUZBdlFPMGo2dEZLYzhQdy85
RytFbm5Wbi83bllEc2o2ZXpqRjgzRzUvRXVlakF0WGFDTC9HYUpURXVIcjVsZlAw
TUtub05INWpRYUR0VWlqSTFBWHRmQ1NBVldlYUd2OXlnVDZuWFZ2QWtDdXErK1hY
S1dJeno2S2puSVRnayt5TWhTb0RLWUROZHpmdE5WMUZzQUsxL2xWQUloWlQ4aCsx
MmJ6NDBNMWg1dThHUUtnVHBEaGJTNUVNNjJjNzhMbGV3VzJqUElramFhK05LUQpT
TmRFcnY1YWVRUExBS2c2UnlUZW15THNFNHhmNlZXOTY3S0lYWGp5RU9vCi0tLSBP
QTIrbEJob09oK3JqK05CUVcvZU9kdEpML3NnbWo1QXBqd3U5MEt5MCtnClLrhXEW
mukTHtQuxefNWYP+fmXqoT13M1Tg3OPc/1mVBhs/agbM
-----END AGE ENCRYPTED FILE-----
";

fn keyring_of(identities: &[&str]) -> (Site, Keyring) {
    let mut site = Site::new(&[("key", &identities.join("\r\n"))]);
    site.keys.age_identities = vec![site.path("key")];
    let keyring = Keyring::new(site.keys.clone());
    (site, keyring)
}

#[test]
fn age_keys_of_both_kinds_work_but_do_not_mix() {
    let (_site, keyring) = keyring_of(&[CLASSIC_KEY, POST_QUANTUM_KEY]);
    let own = keyring.own_recipients().unwrap();
    for (file, recipient) in [CLASSIC_FILE, POST_QUANTUM_FILE]
        .into_iter()
        .zip(own.chunks(1))
    {
        assert_eq!(keyring.open(file.as_bytes()), Ok(Some(b"x = 1\n".into())));
        assert_eq!(keyring.recipients_of(file.as_bytes()).unwrap(), recipient);
        let ours = keyring.reseal(b"new", file.as_bytes(), recipient).unwrap();
        assert_eq!(keyring.open(&ours), Ok(Some(b"new".into())));
    }
    assert_eq!(
        keyring.seal(b"", &Cipher::Age, &own),
        Err(CryptError::MixedRecipients)
    );
    let all_zeros = "age1qqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqqq5cu47z";
    for wrong in [CLASSIC_KEY, &own[0][..61], all_zeros] {
        let sealed = keyring.seal(b"", &Cipher::Age, &[own[0].clone(), wrong.to_owned()]);
        assert_eq!(sealed, Err(CryptError::BadRecipient { number: 2 }));
    }
}

#[test]
fn an_age_file_opens_only_as_it_was_written() {
    let (_site, keyring) = keyring_of(&[CLASSIC_KEY]);
    let seal = |plain: &[u8]| {
        keyring
            .seal(plain, &Cipher::Age, &keyring.own_recipients().unwrap())
            .unwrap()
    };
    let (whole, version_line) = (seal(b"x"), "age-encryption.org/v1\n");
    for at in version_line.len()..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 1;
        assert!(keyring.open(&changed).is_err(), "changed at {at}");
        assert_eq!(keyring.open(&whole[..at]), Err(CryptError::Damaged));
    }
    let with_stanza = |stanza: &str| {
        let (start, rest) = whole.split_at(version_line.len());
        [start, stanza.as_bytes(), rest].concat()
    };
    let two_chunks = seal(&[0; 65_537]);
    for damaged in [
        with_stanza("-> added\n\n"),
        with_stanza("-> scrypt salt 18\n\n"),
        [&whole[..], b"\n"].concat(),
        two_chunks[..two_chunks.len() - 17].to_vec(),
    ] {
        assert_eq!(keyring.open(&damaged), Err(CryptError::Damaged));
    }
    let with_passphrase = format!(
        "{version_line}-> scrypt salt 18\n\n--- {}\n",
        "A".repeat(43)
    );
    assert_eq!(
        keyring.open(with_passphrase.as_bytes()),
        Err(CryptError::Passphrase)
    );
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
