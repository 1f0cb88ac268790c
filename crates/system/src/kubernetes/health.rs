//! Whether an object has become what its controller was asked to make it.

use serde_json::Value as Json;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Goal {
    /// Whatever that means for its kind.
    Ready,
    /// This condition is true.
    Condition(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Health {
    Reached,
    Pending(String),
    /// Waiting longer will not help.
    Failed(String),
}

impl Goal {
    pub fn assess(&self, object: &Json) -> Health {
        if is_outdated(&object["status"], object) {
            return Health::Pending("its controller has not seen the latest change".into());
        }
        match self {
            Self::Condition(name) => holds(object, name),
            Self::Ready => ready(object),
        }
    }
}

/// Whether the status, or one of its conditions, is about an earlier version of the object.
fn is_outdated(report: &Json, object: &Json) -> bool {
    let generations = report["observedGeneration"]
        .as_i64()
        .zip(object["metadata"]["generation"].as_i64());
    generations.is_some_and(|(observed, current)| observed < current)
}

fn ready(object: &Json) -> Health {
    let (spec, status) = (&object["spec"], &object["status"]);
    let phase = |wanted: &str| match status["phase"].as_str() {
        Some(phase) if phase == wanted => Health::Reached,
        _ => Health::Pending(format!("it is not {wanted}")),
    };
    let is_gradual = spec["updateStrategy"]["type"] == "OnDelete"
        || spec["updateStrategy"]["rollingUpdate"]["partition"]
            .as_i64()
            .is_some_and(|partition| partition > 0);
    let rolled_out = |wanted: &Json, counters: [&str; 3]| {
        let wanted = wanted.as_i64().unwrap_or(0);
        let count = |name: &str| status[name].as_i64().unwrap_or(0);
        let [total, updated, available] = counters.map(count);
        if status["observedGeneration"].is_null() {
            Health::Pending("its controller has not seen it".into())
        } else if total == wanted && available >= wanted && (updated >= wanted || is_gradual) {
            Health::Reached
        } else {
            Health::Pending(format!(
                "of {wanted} pods, {updated} are up to date and {available} available"
            ))
        }
    };
    match (
        object["apiVersion"].as_str().unwrap_or_default(),
        object["kind"].as_str().unwrap_or_default(),
    ) {
        ("apps/v1", "Deployment" | "StatefulSet") => rolled_out(
            &spec["replicas"],
            ["replicas", "updatedReplicas", "availableReplicas"],
        ),
        ("apps/v1", "ReplicaSet") => rolled_out(
            &spec["replicas"],
            ["replicas", "replicas", "availableReplicas"],
        ),
        ("apps/v1", "DaemonSet") => rolled_out(
            &status["desiredNumberScheduled"],
            [
                "currentNumberScheduled",
                "updatedNumberScheduled",
                "numberAvailable",
            ],
        ),
        ("batch/v1", "Job") => {
            match condition(object, "Failed").filter(|failed| failed["status"] == "True") {
                Some(failed) => Health::Failed(format!("it failed{}", reason(failed))),
                None => holds(object, "Complete"),
            }
        }
        ("v1", "Pod") if status["phase"] == "Failed" => Health::Failed("it failed".into()),
        ("v1", "Pod") if status["phase"] == "Succeeded" => Health::Reached,
        ("v1", "Pod" | "Node") => holds(object, "Ready"),
        ("v1", "PersistentVolumeClaim") => phase("Bound"),
        ("v1", "Namespace") => phase("Active"),
        ("v1", "Service")
            if spec["type"] == "LoadBalancer" && status["loadBalancer"]["ingress"][0].is_null() =>
        {
            Health::Pending("it has no load balancer".into())
        }
        _ => match ["Ready", "Available"]
            .into_iter()
            .find(|name| condition(object, name).is_some())
        {
            Some(name) => holds(object, name),
            None => Health::Reached,
        },
    }
}

pub(super) fn condition<'a>(object: &'a Json, name: &str) -> Option<&'a Json> {
    let mut conditions = object["status"]["conditions"].as_array()?.iter();
    conditions.find(|condition| {
        condition["type"]
            .as_str()
            .is_some_and(|ty| ty.eq_ignore_ascii_case(name))
    })
}

fn holds(object: &Json, name: &str) -> Health {
    match condition(object, name) {
        Some(condition) if is_outdated(condition, object) => Health::Pending(format!(
            "its condition {name} is older than the latest change"
        )),
        Some(condition) if condition["status"] == "True" => Health::Reached,
        Some(condition) => Health::Pending(format!("it is not {name}{}", reason(condition))),
        None => Health::Pending(format!("it has no condition {name}")),
    }
}

/// Only the one-word reason: the message could quote a secret.
fn reason(condition: &Json) -> String {
    condition["reason"]
        .as_str()
        .map(|reason| format!(" ({reason})"))
        .unwrap_or_default()
}
