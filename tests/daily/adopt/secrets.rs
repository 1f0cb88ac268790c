//! Keys, tokens and hashes stay on the host, whatever their file is called.

use kst_testkit::Project;

use super::{adopt, at, everything};

/// Each makes a file that every user may read, on standard output.
const SECRETS: [&str; 25] = [
    "cat ../key",
    "sed 's/$/\\r/; s/^/  /' ../key",
    "iconv -t UTF-16 ../key",
    "base64 -w0 ../key",
    "(printf x; cat ../key) | base64",
    "(printf xx; cat ../key) | base64",
    "head -c 100000 /dev/zero; cat ../key",
    "gzip < ../key",
    "openssl pkey -in ../key -outform DER -out ../der; tar -C .. -c der",
    "grep -v - ../key",
    "openssl genrsa 2048 | grep -v -",
    "openssl genpkey -algorithm ed25519 | grep -v -",
    "openssl pkey -in ../key -outform DER",
    "openssl pkcs8 -topk8 -nocrypt -in ../key -outform DER",
    "openssl pkcs8 -topk8 -passout pass:x -in ../key -outform DER",
    "openssl pkcs12 -export -nocerts -passout pass: -inkey ../key",
    "ssh-keygen -q -t ed25519 -N '' -f ../ssh; cat ../ssh",
    "echo \"PrivateKey = $(openssl rand -base64 32)\"",
    r#"echo '{"kty": "OKP", "d": "c2VjcmV0"}'"#,
    "echo \"ann:$(openssl passwd -6 x):19000::::::\"",
    "echo \"ann:$(openssl passwd -apr1 x)\"",
    "echo 'ann:$y$j9T$abcdefghijklmnop$abcdefghijklmnop:1::::::'",
    "printf 'users:\\n- name: a\\n  user:\\n    token: abc\\n'",
    r#"echo '{"users":[{"user":{"client-key-data":"abc"}}]}'"#,
    "echo 'url = postgres://app:hunter2@db/app'",
];

/// These are secret by being closed to other users.
const RESTRICTED: [&str; 4] = [
    "openssl rand -base64 32",
    "printf '\\377\\000'",
    "echo DB_PASSWORD=hunter2",
    "echo passwd: hunter2",
];

#[test]
fn only_their_permissions_are_adopted() {
    let project = Project::new();
    project.sh(
        "openssl genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out ../key; mkdir deep",
    );
    let scripts = SECRETS
        .iter()
        .map(|script| (script, 644))
        .chain(RESTRICTED.iter().map(|script| (script, 640)));
    for (number, (script, mode)) in scripts.enumerate() {
        project.sh(&format!(
            "({script}) > deep/{number}; chmod {mode} deep/{number}"
        ));
    }
    project.sh("echo raw > tls.key; ln -s tls.key alias");
    adopt(&project, &["local", "dir", &at(&project, "deep")]);
    let states = adopt(
        &project,
        &[
            "local",
            "file",
            &at(&project, "deep/0"),
            &at(&project, "alias"),
        ],
    );
    assert!(!states.contains("content =") && !states.contains("source ="));
    assert_eq!(
        states.matches("The content stays on the host").count(),
        SECRETS.len() + RESTRICTED.len() + 2
    );
    assert_eq!(everything(&project), states);
}

#[test]
fn ordinary_configuration_is_not_taken_for_a_secret() {
    let project = Project::new();
    project.sh("echo 'ssl_certificate_key /etc/ssl/private/a.key;' > nginx
        printf 'PasswordAuthentication no\\n# password = example\\n' > sshd; chmod 600 sshd
        echo 'ann ALL=(ALL) NOPASSWD: ALL' > sudoers; chmod 440 sudoers
        echo 'echo $1$2 https://example.com:8080/a@b' > script
        openssl genpkey -algorithm ed25519 | openssl pkey -pubout > public");
    let states = adopt(&project, &["local", "dir", &at(&project, "")]);
    assert_eq!(states.matches("content =").count(), 5);
    assert_eq!(states.matches("Look for secrets in it").count(), 2);
}
