//! Functions that bring in what lies outside the states, and `secret`.

use kst_core::value::{Shapes, Type, Value};

use super::function::{ANY, Body, Call, Function, Last, Reach, STRING, VALUE};
use crate::compute::{Fault, Outcome};

const PATH: (&str, Shapes) = ("path", Shapes::STRING);

pub(super) const ALL: &[Function] = &[
    Function::new(
        "env",
        &[("name", Shapes::TEXT)],
        || Type::String.optional(),
        env,
    )
    .doc("A variable of the controller's environment, or null."),
    Function {
        name: "read",
        doc: "The text of a file on the controller. An encrypted file is decrypted; it and a private key are secret.",
        parameters: &[PATH],
        last: Last::Once,
        result: STRING,
        reach: Reach::Surface,
        body: Body::Read,
    },
    Function {
        name: "exists",
        doc: "Whether the controller has a file or a directory at this path.",
        parameters: &[PATH],
        last: Last::Once,
        result: || Type::Bool,
        reach: Reach::Surface,
        body: Body::Exists,
    },
    Function {
        name: "template",
        doc: "A Tera template, rendered with the map's keys as variables beside `host`, `hosts`, `groups`, `vars` and \
              `facts`.",
        parameters: &[PATH, ("variables", Shapes::MAP)],
        last: Last::Optional,
        result: STRING,
        reach: Reach::Surface,
        body: Body::Template,
    },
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
