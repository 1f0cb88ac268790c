//! One cluster for all tests of this program, and a host of its own for each.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use kst_testkit::lab::{Cluster, Host, Lab, eventually};
use kst_testkit::{Outcome, Project, Report};
use serde_json::Value as Json;

pub const ADMIN_CONF: &str = "/etc/kubernetes/admin.conf";

/// Written before a request is served, so that the log is complete when kst ends. Only the tests' own users count.
const AUDIT_POLICY: &str = "
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules: [{ level: Metadata, userGroups: [audited] }]
";

pub static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let lab = Lab::new();
    fs::write(lab.path().join("audit.yaml"), AUDIT_POLICY).unwrap();
    let builder = Cluster::builder()
        .signer()
        .flag("--audit-policy-file=../audit.yaml");
    builder.flag("--audit-log-path=../audit.log").start(&lab)
});

/// A test that stops the API server has the cluster to itself.
static TURNS: RwLock<()> = RwLock::new(());

/// The host, its administrator, and any node or namespace of the test all have the one name.
pub struct Bench {
    pub name: &'static str,
    pub host: Host,
    pub project: Project,
    _turn: (
        Option<RwLockReadGuard<'static, ()>>,
        Option<RwLockWriteGuard<'static, ()>>,
    ),
}

impl Bench {
    pub fn new(name: &'static str) -> Self {
        Self::with(
            name,
            (
                Some(TURNS.read().unwrap_or_else(PoisonError::into_inner)),
                None,
            ),
        )
    }

    pub fn alone(name: &'static str) -> Self {
        Self::with(
            name,
            (
                None,
                Some(TURNS.write().unwrap_or_else(PoisonError::into_inner)),
            ),
        )
    }

    fn with(
        name: &'static str,
        turn: (
            Option<RwLockReadGuard<'static, ()>>,
            Option<RwLockWriteGuard<'static, ()>>,
        ),
    ) -> Self {
        let host = CLUSTER.lab().light_host(name);
        host.write(
            ADMIN_CONF,
            CLUSTER.kubeconfig_for(&format!("/O=system:masters/O=audited/CN={name}")),
        );
        Self {
            name,
            host,
            project: Project::in_lab(CLUSTER.lab()),
            _turn: turn,
        }
    }

    pub fn with_node(self) -> Self {
        CLUSTER.add_node(self.name);
        self
    }

    pub fn with_namespace(self) -> Self {
        create(
            "/api/v1/namespaces",
            &serde_json::json!({ "metadata": { "name": self.name } }),
        );
        self
    }

    #[track_caller]
    pub fn plan(&self, states: &str) -> Report {
        self.project.states(states).plan(self.name)
    }

    #[track_caller]
    pub fn converge(&self, states: &str) -> Report {
        self.project.states(states).converge(self.name)
    }

    /// All that `plan` and then `converge` print, as text and as JSON.
    pub fn output(&self, states: &str) -> String {
        let runs = [["plan", "text"], ["plan", "json"], ["converge", "text"]];
        let outcomes = runs.map(|[verb, format]| {
            self.project
                .states(states)
                .kst(&[verb, self.name, "--format", format])
        });
        outcomes
            .map(|outcome| outcome.stdout + &outcome.stderr)
            .concat()
    }

    /// The verb and the URL of each request that the host's administrator makes during `work`.
    pub fn requests(&self, work: impl FnOnce()) -> Vec<String> {
        let so_far = || {
            let log =
                fs::read_to_string(CLUSTER.lab().path().join("audit.log")).unwrap_or_default();
            let events = log
                .lines()
                .filter_map(|line| serde_json::from_str::<Json>(line).ok());
            let own = events.filter(|event| event["user"]["username"] == self.name);
            own.map(|event| format!("{} {}", text(&event["verb"]), text(&event["requestURI"])))
                .collect::<Vec<_>>()
        };
        let before = so_far().len();
        work();
        so_far().split_off(before)
    }

    /// Converges in the background, and does `meanwhile` once `is_waiting` holds.
    pub fn converge_while(
        &self,
        states: &str,
        is_waiting: impl FnMut() -> bool,
        meanwhile: impl FnOnce(),
    ) -> Report {
        let (project, name) = (self.project.states(states), self.name);
        std::thread::scope(|scope| {
            let run = scope.spawn(|| project.converge(name));
            let mut is_waiting = is_waiting;
            eventually("kst waits", || run.is_finished() || is_waiting());
            meanwhile();
            run.join().unwrap()
        })
    }

    /// Whether the host's administrator has asked for this at least twice.
    pub fn polls(&self, url: &str) -> bool {
        let log = fs::read_to_string(CLUSTER.lab().path().join("audit.log")).unwrap_or_default();
        log.lines()
            .filter(|line| {
                line.contains(url) && line.contains(&format!(r#""username":"{}""#, self.name))
            })
            .count()
            > 1
    }
}

pub fn text(json: &Json) -> &str {
    json.as_str()
        .unwrap_or_else(|| panic!("{json} is no string"))
}

/// A file with a client certificate and its key, for curl.
pub fn identity(subject: &str) -> PathBuf {
    let (client, mut file) = (
        CLUSTER.ca().client(subject),
        tempfile::NamedTempFile::new_in(CLUSTER.lab().path()).unwrap(),
    );
    file.write_all((client.cert + &client.key).as_bytes())
        .unwrap();
    file.keep().unwrap().1
}

pub static JUDGE: LazyLock<PathBuf> = LazyLock::new(|| identity("/O=system:masters/CN=judge"));

/// One request, in curl's configuration syntax. curl starts much faster than kubectl.
pub fn request(
    identity: &Path,
    method: &str,
    path: &str,
    content_type: &str,
    body: &str,
) -> String {
    let (server, identity, body) = (CLUSTER.server(), identity.display(), Json::from(body));
    format!(
        "url = {server}{path}\nrequest = {method}\ncert = {identity}\ninsecure\nnoproxy = *\ngloboff\n\
         header = \"content-type: {content_type}\"\ndata-binary = {body}\n"
    )
}

pub fn curl(configuration: &str) -> Outcome {
    let mut curl = CLUSTER.lab().command("curl");
    Outcome::of(
        curl.args([
            "--disable",
            "--no-progress-meter",
            "--fail-early",
            "--config",
            "-",
        ]),
        configuration.as_bytes(),
    )
}

/// Null if there is no such thing.
pub fn get(path: &str) -> Json {
    let answer: Json =
        serde_json::from_str(&curl(&request(&JUDGE, "GET", path, "application/json", "")).unwrap())
            .unwrap();
    if answer["code"] == 404 {
        Json::Null
    } else {
        answer
    }
}

#[track_caller]
pub fn send(identity: &Path, method: &str, path: &str, body: &Json) {
    let content_type = if method == "PATCH" {
        "application/merge-patch+json"
    } else {
        "application/json"
    };
    curl(&(request(identity, method, path, content_type, &body.to_string()) + "fail-with-body"))
        .unwrap();
}

#[track_caller]
pub fn create(path: &str, object: &Json) {
    send(&JUDGE, "POST", path, object);
}

pub fn create_all(path: &str, objects: impl Iterator<Item = Json>) {
    let posts = objects.map(|object| {
        request(
            &JUDGE,
            "POST",
            path,
            "application/json",
            &object.to_string(),
        ) + "fail\n"
    });
    curl(&format!(
        "parallel\nparallel-max = 16\n{}",
        posts.collect::<Vec<_>>().join("next\n")
    ))
    .unwrap();
}

#[track_caller]
pub fn patch(path: &str, patch: &Json) {
    send(&JUDGE, "PATCH", path, patch);
}

#[track_caller]
pub fn delete(path: &str) {
    send(&JUDGE, "DELETE", path, &serde_json::json!({}));
}

/// Shows every write to these objects.
pub fn versions(paths: &[&str]) -> String {
    paths
        .iter()
        .map(|path| get(path)["metadata"]["resourceVersion"].to_string() + " ")
        .collect()
}

/// The same states with every resource absent.
pub fn absent(states: &str) -> String {
    let opens = |line: &str| {
        line.trim_start()
            .split_once(" \"")
            .is_some_and(|(kind, _)| kind.chars().all(|c| c.is_ascii_lowercase()))
    };
    let lines = states.lines().map(|line| {
        if opens(line) {
            line.replacen("\" {", "\" { ensure = \"absent\",", 1)
        } else {
            line.to_owned()
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}
