//! openssl as the judge, and as another maker of keys and certificates.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use kst_testkit::Outcome;

fn try_sh(directory: &Path, script: &str) -> Outcome {
    Outcome::of(
        Command::new("sh")
            .args(["-ec", script])
            .current_dir(directory),
        b"",
    )
}

/// Runs a script that must succeed, and returns what it printed.
#[track_caller]
pub fn sh(directory: &Path, script: &str) -> String {
    try_sh(directory, script).unwrap()
}

/// Checks `cert`, with the chain in its file, strictly against `trusted`.
#[track_caller]
pub fn verify(directory: &Path, trusted: &str, cert: &str) {
    sh(
        directory,
        &format!(
            "openssl verify -x509_strict -check_ss_sig -CAfile {trusted} -untrusted {cert} {cert}"
        ),
    );
}

/// What `openssl x509` prints for these options.
#[track_caller]
pub fn show(directory: &Path, cert: &str, options: &str) -> String {
    sh(
        directory,
        &format!("openssl x509 -noout -nameopt utf8,sep_comma_plus_space -in {cert} {options}"),
    )
}

/// A mutual TLS handshake for `localhost`, with `NAME.crt` and `NAME.key` at both ends.
#[track_caller]
pub fn handshake(directory: &Path, trusted: &str, name: &str) {
    let own = format!(
        "-cert {name}.crt -cert_chain {name}.crt -key {name}.key -CAfile {trusted} -verify_return_error"
    );
    let mut server = Command::new("openssl")
        .args(format!("s_server -accept 127.0.0.1:0 -www -naccept 1 -Verify 5 {own}").split(' '))
        .current_dir(directory)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let address = lines
        .find_map(|line| line.strip_prefix("ACCEPT ").map(str::to_owned))
        .expect("no server");
    let client =
        format!("openssl s_client -quiet -connect {address} -verify_hostname localhost {own}");
    let output = try_sh(
        directory,
        &format!("printf 'GET / HTTP/1.0\\r\\n\\r\\n' | {client}"),
    );
    server.kill().unwrap();
    server.wait().unwrap();
    assert!(
        output.stdout.contains("Client certificate"),
        "{}{}",
        output.stdout,
        output.stderr
    );
}
