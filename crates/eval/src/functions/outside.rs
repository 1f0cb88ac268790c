//! Functions that bring in what lies outside the states, and `secret`.

use kst_core::value::{Shapes, Type, Value};
use sha2::{Digest, Sha256};

use super::function::{
    ANY, Body, Call, Function, INT, Last, Reach, STRING, STRINGS, Special, VALUE,
};
use crate::compute::{Fault, Outcome};

const PATH: (&str, Shapes) = ("path", Shapes::STRING);

pub(super) const ALL: &[Function] = &[
    Function::new(
        "env",
        &[("name", Shapes::TEXT)],
        || Type::String.optional(),
        env,
    )
    .body(Body::Environment(env))
    .doc("A variable of the controller's environment, or null."),
    Function::new("kst_program", &[], STRING, kst_program)
        .body(Body::Environment(kst_program))
        .doc("The path of the running kst on the controller, for a state that installs it."),
    Function::walked("read", &[PATH], STRING, Body::Read)
        .doc("The text of a file on the controller. An encrypted file is decrypted; it and a private key are secret."),
    Function::walked("read_vars", &[PATH], || Type::map(Type::Any), Body::ReadVars)
        .doc("The variables in a YAML file, read as Ansible reads it. Their Jinja is evaluated when they are read."),
    Function::walked("exists", &[PATH], || Type::Bool, Body::Exists)
        .doc("Whether the controller has a file or a directory at this path."),
    Function::walked("glob", &[("pattern", Shapes::STRING)], STRINGS, Body::Glob)
        .doc("The paths on the controller that fit a pattern with `*`, `?`, `[a-z]` or `**`, sorted."),
    Function::walked("template", &[PATH, ("variables", Shapes::MAP)], STRING, Body::Template)
        .last(Last::Optional)
        .doc("A Tera template, rendered with the map's keys as variables beside `host`, `hosts`, `groups`, `vars` and `facts`."),
    Function::walked("jinja", &[PATH, ("variables", Shapes::MAP)], STRING, Body::Jinja)
        .last(Last::Optional)
        .doc("A Jinja template, rendered as Ansible renders it. The map's keys go before the host's variables."),
    Function::walked("secret_from", &[("command", Shapes::LIST)], || Type::Secret, Body::Special(Special::SecretFrom))
        .doc("What a command on the controller prints, as a secret. It runs once in a plan or a converge, and never in a check."),
    Function::new("random", &[("limit", Shapes::INT), ("seed", Shapes::TEXT)], INT, random)
        .last(Last::Optional)
        .body(Body::PerHost(random))
        .doc("An int from 0 up to, not including, `limit`. It is always the same for one host and seed, and is no secret."),
    Function::new("secret", &[VALUE], ANY, |call| {
        Ok(if *call.value(0) == Value::Null {
            Value::Null
        } else {
            call.value(0).clone().into_secret()
        })
    })
    .reach(Reach::Nothing)
    .doc("The same value, never to be printed. Whatever is computed from it is secret too."),
];

fn env(call: &mut Call) -> Outcome {
    match std::env::var_os(call.text(0)).map(std::ffi::OsString::into_string) {
        None => Ok(Value::Null),
        Some(Ok(text)) => call.string(text),
        Some(Err(_)) => Err(Fault::content("the value of this variable is not UTF-8").blame(0)),
    }
}

fn kst_program(call: &mut Call) -> Outcome {
    let path = std::env::current_exe()
        .ok()
        .and_then(|path| path.into_os_string().into_string().ok());
    call.string(path.ok_or_else(|| Fault::content("kst cannot find its own program"))?)
}

/// Users' schedules rest on these numbers, so the way to compute them never changes.
fn random(call: &mut Call) -> Outcome {
    let limit = call.int(0);
    if limit < 1 {
        return Err(Fault::content("the limit must be at least 1").blame(0));
    }
    let digest = Sha256::digest(call.text(1));
    let remainder = digest.iter().fold(0, |rest, byte| {
        (rest * 256 + i128::from(*byte)) % i128::from(limit)
    });
    Ok(Value::Int(remainder as i64))
}
