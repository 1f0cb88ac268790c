//! The JSON document of a plan or a converge.

use std::fmt;

use serde_json::Value;

use crate::Outcome;

pub struct Report {
    pub code: i32,
    pub json: Value,
    pub stdout: String,
    pub stderr: String,
}

impl Report {
    #[track_caller]
    pub fn new(
        Outcome {
            command,
            code,
            stdout,
            stderr,
        }: Outcome,
    ) -> Report {
        // Part of the contract of every kind, and so of every test.
        assert!(
            !stdout.contains("without declaring it"),
            "a kind writes a path that it does not declare\n{stdout}"
        );
        match (code, serde_json::from_str(&stdout)) {
            (Some(code @ (0 | 1 | 3 | 130)), Ok(json)) => Report {
                code,
                json,
                stdout,
                stderr,
            },
            _ => panic!(
                "exit code {code:?} from {command}\n--- stdout\n{stdout}\n--- stderr\n{stderr}"
            ),
        }
    }

    /// Asserts that nothing failed.
    #[track_caller]
    pub fn ok(self) -> Report {
        assert_eq!(self.code, 0, "{self}");
        self
    }

    /// Asserts that nothing failed, changed, or was in doubt.
    #[track_caller]
    pub fn idle(self) -> Report {
        assert!(
            self.changed().is_empty() && self.uncertain().is_empty(),
            "something changes\n{self}"
        );
        self.ok()
    }

    pub fn hosts(&self) -> &[Value] {
        self.json["hosts"].as_array().unwrap()
    }

    #[track_caller]
    pub fn host(&self, name: &str) -> &Value {
        self.hosts()
            .iter()
            .find(|host| host["name"] == name)
            .unwrap_or_else(|| panic!("no host {name} in\n{self}"))
    }

    /// Each resource under its key: the id, or with several hosts `id at host`.
    pub fn resources(&self) -> Vec<(String, &Value)> {
        let mut resources = Vec::new();
        for host in self.hosts() {
            for resource in host["resources"].as_array().unwrap() {
                let (id, name) = (
                    resource["id"].as_str().unwrap(),
                    host["name"].as_str().unwrap(),
                );
                resources.push((
                    if self.hosts().len() == 1 {
                        id.to_owned()
                    } else {
                        format!("{id} at {name}")
                    },
                    resource,
                ));
            }
        }
        resources
    }

    /// By its key, or by a part of the key that only one resource has.
    #[track_caller]
    pub fn resource(&self, key: &str) -> &Value {
        let resources = self.resources();
        let partial: Vec<_> = resources
            .iter()
            .filter(|(other, _)| other.contains(key))
            .collect();
        match (
            partial.iter().find(|(other, _)| other == key),
            partial.as_slice(),
        ) {
            (Some((_, resource)), _) | (None, [(_, resource)]) => resource,
            _ => panic!("{} resources fit {key} in\n{self}", partial.len()),
        }
    }

    #[track_caller]
    pub fn status(&self, key: &str) -> &str {
        self.resource(key)["status"].as_str().unwrap()
    }

    /// Asserts that the resource failed, and gives its error.
    #[track_caller]
    pub fn error(&self, key: &str) -> &str {
        self.resource(key)["error"]
            .as_str()
            .unwrap_or_else(|| panic!("{key} did not fail\n{self}"))
    }

    /// The names of the attributes that change.
    #[track_caller]
    pub fn attributes(&self, key: &str) -> Vec<&str> {
        self.resource(key)["changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|change| change["attribute"].as_str().unwrap())
            .collect()
    }

    fn keys(&self, test: impl Fn(&Value) -> bool) -> Vec<String> {
        self.resources()
            .into_iter()
            .filter(|(_, resource)| test(resource))
            .map(|(key, _)| key)
            .collect()
    }

    pub fn having(&self, status: &str) -> Vec<String> {
        self.keys(|resource| resource["status"] == status)
    }

    pub fn changed(&self) -> Vec<String> {
        self.having("changed")
    }

    pub fn uncertain(&self) -> Vec<String> {
        self.keys(|resource| resource["certain"] == false)
    }

    /// Asserts that `converge` did all that this plan stated as certain.
    #[track_caller]
    pub fn was_true_of(&self, converge: &Report) {
        let (mut planned, mut done) = (self.resources(), converge.resources());
        // What waited for a probe has become any number of resources.
        if planned
            .extract_if(.., |(_, resource)| resource["kind"] == "waiting")
            .count()
            > 0
        {
            done.retain(|(key, _)| planned.iter().any(|(known, _)| known == key));
            planned.sort_by(|one, other| one.0.cmp(&other.0));
            done.sort_by(|one, other| one.0.cmp(&other.0));
        }
        assert_eq!(
            planned.len(),
            done.len(),
            "--- plan\n{self}--- converge\n{converge}"
        );
        let brings_files = |key: &String| {
            ["package[", "exec[", "mount["]
                .iter()
                .any(|kind| key.contains(kind))
        };
        let may_bring_anything = converge.changed().iter().any(brings_files);
        for ((key, planned), (_, done)) in planned.iter().zip(&done) {
            if planned["certain"] == false {
                continue;
            }
            // What is missing and wanted is only promised to be there: a package, a command or a mount may bring it.
            if may_bring_anything
                && planned["changes"][0]["attribute"] == "ensure"
                && planned["changes"][0]["to"] == "present"
            {
                assert!(
                    done["status"] == "changed" || done["status"] == "unchanged",
                    "{key} is not there\n{converge}"
                );
                continue;
            }
            let gist = |resource: &Value| {
                let changes = resource["changes"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|change| change["attribute"].clone());
                (
                    resource["id"].clone(),
                    resource["status"].clone(),
                    changes.collect::<Vec<_>>(),
                )
            };
            assert_eq!(
                gist(planned),
                gist(done),
                "the plan for {key} was not true\n--- plan\n{planned:#}\n--- converge\n{done:#}"
            );
        }
    }
}

/// One line for each host, and for each resource that did not simply stay as it was.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for host in self.hosts() {
            writeln!(
                f,
                "{}: {} {} {}",
                host["name"], host["status"], host["error"], host["reason"]
            )?;
        }
        for (key, resource) in self.resources() {
            if resource["status"] != "unchanged" || resource["certain"] == false {
                writeln!(f, "  {key}: {resource}")?;
            }
        }
        f.write_str(&self.stderr)
    }
}
