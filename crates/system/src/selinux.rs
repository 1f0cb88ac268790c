//! Reading and setting the SELinux labels of files.

use async_trait::async_trait;
use kst_core::AbsPath;
use kst_host::{Command, Op, OutputSink, Permissions};
use kst_world::{Effects, Failure, Fetched, HostConnection, Observation, Task, Touched};

/// Prints a line for each path, or nothing on a host without SELinux.
const PRINT_CONTEXTS: &str = r#"[ -e /sys/fs/selinux/enforce ] || exit 0
for path; do if [ -e "$path" ]; then stat -L -c %C "$path" || exit; else echo; fi; done"#;
/// Keeps a command far below the limit on its arguments.
const MOST_IN_ONE_COMMAND: usize = 200;

/// The label of what a path leads to.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct LabelOf(pub AbsPath);

pub enum Labelling {
    /// The host runs without SELinux.
    Disabled,
    Missing,
    Context(String),
}

impl Observation for LabelOf {
    type Output = Labelling;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Labelling> {
        let mut answers = Vec::new();
        for some in batch.chunks(MOST_IN_ONE_COMMAND) {
            let paths = some.iter().map(|Self(path)| path.to_string());
            let command = Command::tool(["sh", "-c", PRINT_CONTEXTS, "sh"]).args(paths);
            let printed = connection.run(command, None).await?.stdout;
            let printed = String::from_utf8_lossy(&printed);
            let mut lines = printed.lines();
            answers.extend(some.iter().map(|_| {
                Ok(match lines.next() {
                    None => Labelling::Disabled,
                    Some("") => Labelling::Missing,
                    Some(context) => Labelling::Context(context.into()),
                })
            }));
        }
        Ok(answers)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.path(&self.0)
    }
}

pub struct SetLabel {
    pub path: AbsPath,
    /// A type, or a whole context.
    pub label: String,
}

impl SetLabel {
    pub fn command(&self) -> Command {
        let only_type = (!self.label.contains(':')).then_some("-t");
        Command::tool(["chcon", "-h"])
            .args(only_type)
            .args([&self.label, &self.path.to_string()])
    }
}

#[async_trait]
impl Task for SetLabel {
    async fn perform(&self, connection: &HostConnection, _: OutputSink<'_>) -> Result<(), Failure> {
        connection.run(self.command(), None).await.map(drop)
    }

    fn effects(&self, effects: &mut Effects) {
        effects.file(Op::SetPermissions {
            path: self.path.clone(),
            permissions: Permissions::default(),
        });
    }
}
