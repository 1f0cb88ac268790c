//! Which packages apt would remove along the way.

use kst_host::Command;
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};

use super::manager::APT_OPTIONS;

/// The packages that go if apt is asked for this: a name, `name=version`, or `name-` for a removal.
///
/// It is answered from the lists that the host has. If those lack the package, apt cannot tell, and it is empty.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct RemovedBy(pub String);

enum Simulated {
    Removals(Vec<String>),
    /// With apt's errors.
    Refused(String),
}

async fn simulate(connection: &HostConnection, requests: &[&str]) -> Result<Simulated, Failure> {
    tracing::info!("asking apt what {} requests would remove", requests.len());
    let command = Command::tool([
        "apt-get",
        "install",
        "--simulate",
        "--allow-downgrades",
        "-oDir::Log::Planner=",
    ]);
    let output = connection
        .host
        .run(
            command.args(APT_OPTIONS).args(requests.iter().copied()),
            None,
        )
        .await??;
    if output.code != 0 {
        return Ok(Simulated::Refused(
            String::from_utf8_lossy(&output.stderr).into_owned(),
        ));
    }
    let text = String::from_utf8_lossy(&output.stdout);
    let removed = text
        .lines()
        .filter_map(|line| line.strip_prefix("Remv ").or(line.strip_prefix("Purg ")));
    Ok(Simulated::Removals(
        removed
            .filter_map(|rest| rest.split(' ').next())
            .map(String::from)
            .collect(),
    ))
}

/// Whether apt says that its lists lack this package or version.
fn is_unknown(request: &str, errors: &str) -> bool {
    let name = request.split('=').next().unwrap_or(request);
    let (located, quoted) = (
        format!("Unable to locate package {name}"),
        format!("'{name}' "),
    );
    errors
        .lines()
        .any(|line| line.ends_with(&located) || line.starts_with("E: ") && line.contains(&quoted))
}

impl Observation for RemovedBy {
    type Output = Vec<String>;

    /// A simulation takes about a second, so all requests are tried together, and halved only if that removes any.
    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Vec<String>> {
        let mut answers = vec![Ok(Vec::new()); batch.len()];
        let (removals, installs) =
            (0..batch.len()).partition(|&place| batch[place].0.ends_with('-'));
        let mut groups: Vec<Vec<usize>> = vec![removals, installs];
        while let Some(mut group) = groups.pop() {
            let requests: Vec<_> = group.iter().map(|&place| batch[place].0.as_str()).collect();
            if requests.is_empty() {
                continue;
            }
            match simulate(connection, &requests).await? {
                Simulated::Removals(mut removed) => {
                    removed.retain(|name| !requests.contains(&format!("{name}-").as_str()));
                    if removed.is_empty() {
                        continue;
                    }
                    if let [place] = *group {
                        removed.sort();
                        answers[place] = Ok(removed);
                    }
                }
                Simulated::Refused(errors) => {
                    group.retain(|&place| !is_unknown(&batch[place].0, &errors));
                    if group.len() < requests.len() {
                        groups.push(group);
                        continue;
                    }
                }
            }
            if group.len() > 1 {
                groups.push(group.split_off(group.len() / 2));
                groups.push(group);
            }
        }
        Ok(answers)
    }

    /// Only a transaction changes the database or the lists, and after that all is stale.
    fn is_stale(&self, _: &Touched) -> bool {
        false
    }
}
