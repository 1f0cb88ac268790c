//! A host with a running service, the upgrade that the tests disturb, and what must hold however that ends.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use kst_testkit::lab::Lab;
use kst_testkit::{Outcome, Report};
use rcgen::PublicKeyData;
use regex::bytes::Regex;
use x509_parser::pem::parse_x509_pem;

use crate::safety::doorway::Doorway;
use crate::safety::tree::{Body, Tree};

pub const HOST: &str = "web1";
pub const APP: &str = "/srv/app";
pub const STATE: &str = "/var/lib/kst";
pub const CONVERGE: &[&str] = &["converge", HOST, "--format", "json"];

/// What the service reads when it starts, and where it leaves a copy of that.
const INPUTS: [&str; 4] = ["app.conf", "limits.ini", "tls.crt", "tls.key"];
const LOADED: &str = "/run/app.loaded";
const OLD_PROGRAM_BYTES: usize = 10_000;

const INSTALLED: &str = r#"
file "/srv/app/app.conf" { content = "workers = 2\n" }
file "/srv/app/program" { source = "program-1", mode = "0755" }
file "/srv/app/obsolete" { content = "of no more use\n", mode = "0640" }
link "/srv/app/current" { target = "release-1" }
cert "app" { cert = "/srv/app/tls.crt", key = "/srv/app/tls.key" }
service "app" { running = true }
"#;

const UPGRADED: &str = r#"
file "/srv/app/app.conf" { content = "workers = 4\n", owner = "deploy", mode = "0640" }
file "/srv/app/program" { source = "program-2", mode = "0755" }
file "/srv/app/obsolete" { ensure = "absent" }
setting "limit" { path = "/srv/app/limits.ini", key = ["limits", "files"], value = 4096 }
link "/srv/app/current" { target = "release-2" }
ca "site" { cert = "/srv/app/ca/ca.crt", key = "/srv/app/ca/ca.key" }
cert "app" { ca = ca["site"], cert = "/srv/app/tls.crt", key = "/srv/app/tls.key", algorithm = "ed25519" }
kubeconfig "/srv/app/kubeconfig" { server = "https://lab:6443", client = cert["app"] }
service "app" { running = true, restart_on = [file["/srv/app/app.conf"], setting["limit"], cert["app"]] }
"#;

pub struct Stage {
    pub doorway: Doorway,
    /// Before the upgrade.
    pub start: Snapshot,
    /// After an upgrade that nothing disturbed.
    end: Tree,
}

pub struct Snapshot {
    pub app: Tree,
    pub state: Tree,
    loaded: Vec<u8>,
}

impl Stage {
    pub fn new() -> Self {
        let doorway = Doorway::new(Lab::new().host(HOST));
        let Doorway { host, project, .. } = &doorway;
        let load = format!(
            "ExecStartPre=/bin/sh -c 'cat {} >{LOADED}'",
            INPUTS.join(" ")
        );
        let unit =
            format!("[Service]\nWorkingDirectory={APP}\n{load}\nExecStart=/bin/sleep infinity\n");
        host.write("/lib/systemd/system/app.service", unit);
        host.write(
            "/srv/app/limits.ini",
            "; By hand.\n[limits]\nfiles = 1024\n",
        );
        // The new one takes several writes.
        project
            .file("program-1", "1".repeat(OLD_PROGRAM_BYTES))
            .file("program-2", "2".repeat(70_000))
            .states(INSTALLED);
        Report::new(doorway.kst(CONVERGE)).ok();
        let start = Snapshot::of(&doorway);

        project.states(UPGRADED);
        let upgrade = Report::new(doorway.kst(CONVERGE)).ok();
        assert!(upgrade.having("unchanged").is_empty(), "{upgrade}");
        let stage = Self {
            end: without_randomness(Snapshot::of(&doorway).app),
            doorway,
            start,
        };
        stage.assert_upgraded();
        stage.restore(&stage.start);
        stage
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.doorway.host.path(path)
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot::of(&self.doorway)
    }

    pub fn restore(&self, snapshot: &Snapshot) {
        snapshot.app.plant(&self.path(APP));
        snapshot.state.plant(&self.path(STATE));
        fs::write(self.path(LOADED), &snapshot.loaded).unwrap();
    }

    pub fn converge(&self) -> Outcome {
        self.doorway.kst(CONVERGE)
    }

    /// Every file is old or new, and no key is open to others.
    pub fn assert_safe(&self) {
        let now = self.snapshot();
        let comparable = without_randomness(now.app.clone());
        for path in now
            .app
            .differences(&self.start.app)
            .into_iter()
            .filter(|path| !is_temporary(path))
        {
            let (found, new) = (comparable.get(path), self.end.get(path));
            assert!(
                found == new,
                "a file is not whole: {path:?} is {found:?}, neither the old one nor {new:?}"
            );
        }
        for (path, entry) in now.app.0.iter().chain(&now.state.0) {
            let is_open = entry.mode & 0o077 != 0 || entry.owner.0 != 0;
            assert!(
                !(is_open && entry.content().is_some_and(holds_key)),
                "a key is open: {path:?} is {entry:?}"
            );
        }
        for (path, content) in now
            .state
            .files()
            .filter(|(path, _)| path.extension() == Some("json".as_ref()))
        {
            assert!(
                serde_json::from_slice::<serde_json::Value>(content).is_ok(),
                "a file is not whole: {path:?}"
            );
        }
    }

    /// The host is as after an undisturbed upgrade.
    pub fn assert_upgraded(&self) {
        let now = self.snapshot();
        assert_credentials_fit(&now.app);
        now.assert_settled();
        without_randomness(now.app)
            .assert_is(&self.end, "the host is not as after an undisturbed run");
    }

    /// What every disturbed run must leave: a safe host, on which the next run finishes the upgrade.
    pub fn assert_recovers(&self) {
        self.assert_safe();
        Report::new(self.converge()).ok();
        self.assert_upgraded();
    }

    /// A rollback puts back the start. It never takes a CA away, and knows nothing of a file that was being staged.
    pub fn assert_rolls_back(&self) {
        Report::new(self.doorway.kst(&["rollback", HOST, "--format", "json"])).ok();
        let Snapshot {
            mut app, loaded, ..
        } = self.snapshot();
        app.0
            .retain(|path, _| !path.starts_with("ca") && !is_temporary(path));
        app.assert_is(&self.start.app, "the rollback did not restore the start");
        assert!(
            loaded == self.start.loaded,
            "the service runs with what was rolled back"
        );
    }
}

impl Snapshot {
    fn of(Doorway { host, .. }: &Doorway) -> Self {
        let [app, state] = [APP, STATE].map(|top| Tree::read(&host.path(top)));
        Self {
            app,
            state,
            loaded: fs::read(host.path(LOADED)).unwrap(),
        }
    }

    /// The service runs with the files as they are now, and nothing is owed.
    fn assert_settled(&self) {
        assert!(
            self.loaded == INPUTS.map(|input| self.app.content(input)).concat(),
            "a restart is lost"
        );
        let owed: Vec<_> = self
            .state
            .files()
            .map(|(path, _)| path)
            .filter(|path| path.starts_with("pending"))
            .collect();
        assert!(owed.is_empty(), "a restart is still owed: {owed:?}");
    }
}

pub fn is_temporary(path: &Path) -> bool {
    path.file_name()
        .unwrap()
        .to_string_lossy()
        .starts_with(".kst-")
}

pub fn holds_key(content: &[u8]) -> bool {
    static KEY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("PRIVATE KEY|client-key-data").unwrap());
    KEY.is_match(content)
}

/// Keys and certificates differ from run to run. One that is cut short lacks its ending, and so still stands out.
fn without_randomness(mut tree: Tree) -> Tree {
    static RANDOM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(-----\n)[A-Za-z0-9+/=\n]+(-----END)|(-data: )[A-Za-z0-9+/=]+(\n)").unwrap()
    });
    for entry in tree.0.values_mut() {
        if let Body::File(content) = &mut entry.body
            && content.len() < OLD_PROGRAM_BYTES
        {
            *content = RANDOM.replace_all(content, &b"$1$2$3$4"[..]).into();
        }
    }
    tree
}

fn assert_credentials_fit(app: &Tree) {
    let [authority, leaf] = ["ca/ca", "tls"].map(|name| {
        let (_, certificate) = parse_x509_pem(app.content(&format!("{name}.crt"))).unwrap();
        let key =
            rcgen::KeyPair::from_pem(str::from_utf8(app.content(&format!("{name}.key"))).unwrap())
                .unwrap();
        let certified = certificate.parse_x509().unwrap().public_key().raw.to_vec();
        assert!(
            certified == key.subject_public_key_info(),
            "{name}.crt is for another key"
        );
        certificate
    });
    let (authority, leaf) = (authority.parse_x509().unwrap(), leaf.parse_x509().unwrap());
    leaf.verify_signature(Some(authority.public_key()))
        .expect("the certificate is from another CA");
    let kubeconfig = str::from_utf8(app.content("kubeconfig")).unwrap();
    for name in ["ca/ca.crt", "tls.crt", "tls.key"] {
        assert!(
            kubeconfig.contains(&BASE64_STANDARD.encode(app.content(name))),
            "the kubeconfig has another {name}"
        );
    }
}
