//! A scratch project, and the `kst` program run in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::lab::Lab;
use crate::{Outcome, Report};

/// `$KST_BINARY`, else the `kst` that cargo built beside the running test.
pub fn binary() -> PathBuf {
    if let Some(chosen) = std::env::var_os("KST_BINARY") {
        return chosen.into();
    }
    let test = std::env::current_exe().unwrap();
    test.ancestors()
        .skip(1)
        .map(|directory| directory.join("kst"))
        .find(|kst| kst.is_file())
        .expect("kst is not built")
}

/// The checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .unwrap()
}

/// A directory of states. Beside it are a home for kst and a [`Project::root`] for resources on `local`.
pub struct Project {
    scratch: TempDir,
    lab: Option<Lab>,
    arguments: Vec<String>,
    environment: Vec<(String, String)>,
}

impl Project {
    /// For `local`, with its state directory in the scratch space. `vars.root` is [`Project::root`].
    #[expect(clippy::new_without_default, reason = "makes directories")]
    pub fn new() -> Project {
        let project = Project::bare(None);
        let (root, state_dir) = (
            format!("root={}", project.root().display()),
            project.state_dir(),
        );
        project
            .with_env("KST_STATE_DIR", state_dir.to_str().unwrap())
            .with_args(&["--set", &root])
    }

    /// For the hosts of a lab: kst runs on its network, with its ssh configuration.
    pub fn in_lab(lab: &Lab) -> Project {
        Project::bare(Some(lab.clone()))
            .with_args(&["--ssh-config", lab.ssh_config().to_str().unwrap()])
    }

    fn bare(lab: Option<Lab>) -> Project {
        let scratch = tempfile::Builder::new()
            .prefix("kst-test")
            .tempdir()
            .unwrap();
        ["project", "root", "home"]
            .iter()
            .for_each(|name| fs::create_dir(scratch.path().join(name)).unwrap());
        Project {
            scratch,
            lab,
            arguments: Vec::new(),
            environment: Vec::new(),
        }
    }

    /// Adds global flags to every command.
    pub fn with_args(mut self, arguments: &[&str]) -> Project {
        self.arguments
            .extend(arguments.iter().map(ToString::to_string));
        self
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Project {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// All that the project and kst have on the controller.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// A path in the project.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.scratch().join("project").join(relative)
    }

    /// An empty directory for resources on `local`.
    pub fn root(&self) -> PathBuf {
        self.scratch().join("root")
    }

    pub fn state_dir(&self) -> PathBuf {
        self.scratch().join("state")
    }

    /// Writes a file of the project, with its directories.
    pub fn file(&self, relative: &str, content: impl AsRef<[u8]>) -> &Project {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// Writes `site.kst`.
    pub fn states(&self, text: impl AsRef<str>) -> &Project {
        self.file("site.kst", text.as_ref())
    }

    /// Files in place of a cluster's programs, which is enough for `kst check`.
    pub fn empty_programs(&self, directory: &str) -> &Self {
        let names = "etcd etcdctl kubectl kubelet kube-proxy kube-apiserver kube-controller-manager kube-scheduler";
        for name in names.split(' ') {
            self.file(&format!("{directory}/{name}"), "");
        }
        self
    }

    /// Copies a directory of the repository, such as `states/hello`, into the project.
    pub fn copy(&self, directory: &str) -> &Project {
        Outcome::of(
            Command::new("cp")
                .arg("-r")
                .arg(repository().join(directory).join("."))
                .arg(self.path("")),
            b"",
        )
        .unwrap();
        self
    }

    /// `kst` with these arguments, in the project, unaffected by the settings of whoever runs the tests.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = match &self.lab {
            Some(lab) => lab.command(binary()),
            None => Command::new(binary()),
        };
        let (own, after_dashes) = arguments.split_at(
            arguments
                .iter()
                .position(|it| *it == "--")
                .unwrap_or(arguments.len()),
        );
        command
            .current_dir(self.path(""))
            .args(own)
            .args(&self.arguments)
            .args(after_dashes)
            .env("HOME", self.scratch().join("home"));
        for name in [
            "KST_STATE_DIR",
            "KST_AGE_IDENTITY",
            "SOPS_AGE_KEY_FILE",
            "ANSIBLE_VAULT_PASSWORD_FILE",
            "KUBECONFIG",
            "XDG_CONFIG_HOME",
            "XDG_CACHE_HOME",
            "XDG_STATE_HOME",
        ] {
            command.env_remove(name);
        }
        command.envs(self.environment.iter().cloned());
        command
    }

    pub fn kst(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments), b"")
    }

    /// `plan` or `converge` with `--format json`. Panics if the states are invalid, but not if a resource fails.
    #[track_caller]
    pub fn report(&self, arguments: &[&str]) -> Report {
        Report::new(self.kst(&[arguments, &["--format", "json"]].concat()))
    }

    #[track_caller]
    pub fn plan(&self, target: &str) -> Report {
        self.report(&["plan", target])
    }

    #[track_caller]
    pub fn converge(&self, target: &str) -> Report {
        self.report(&["converge", target])
    }

    /// Converges, and asserts that the plan was true and that a second run has nothing to do. Gives the plan and the
    /// first converge.
    #[track_caller]
    pub fn settle(&self, target: &str) -> (Report, Report) {
        let (plan, converge) = (self.plan(target).ok(), self.converge(target).ok());
        plan.was_true_of(&converge);
        self.converge(target).idle();
        (plan, converge)
    }

    /// The errors of `kst check`, which must exit with 2.
    #[track_caller]
    pub fn refused(&self) -> String {
        let outcome = self.kst(&["check"]);
        assert_eq!(
            outcome.code,
            Some(2),
            "the states were not refused\n{}{}",
            outcome.stdout,
            outcome.stderr
        );
        outcome.stderr
    }

    /// Runs a shell script in [`Project::root`] and gives its output.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        Outcome::of(
            Command::new("sh")
                .args(["-ec", script])
                .current_dir(self.root()),
            b"",
        )
        .unwrap()
    }
}
