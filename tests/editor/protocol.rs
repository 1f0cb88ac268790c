//! What a well-behaved editor would not send.

use kst_testkit::{Outcome, Project};
use lsp_server::{Message, Notification, Request, Response};
use serde_json::{Value, json};

const URI: &str = "untitled:one";

/// Sends the messages between the opening and the closing handshake, and gives the replies to the requests.
fn exchange(messages: impl IntoIterator<Item = (&'static str, Value)>) -> Vec<Response> {
    let opening = [
        ("initialize", json!({ "capabilities": {} })),
        ("initialized", json!({})),
    ];
    let closing = [("shutdown", Value::Null), ("exit", Value::Null)];
    let mut input = Vec::new();
    for (id, (method, params)) in (0..).zip(opening.into_iter().chain(messages).chain(closing)) {
        let is_notification = method.contains("/did") || matches!(method, "initialized" | "exit");
        let message: Message = match is_notification {
            true => Notification {
                method: method.into(),
                params,
            }
            .into(),
            false => Request {
                id: id.into(),
                method: method.into(),
                params,
            }
            .into(),
        };
        message.write(&mut input).unwrap();
    }
    let output = Outcome::of(&mut Project::new().command(&["lsp"]), &input).unwrap();
    let mut output = output.as_bytes();
    let replies = std::iter::from_fn(|| Message::read(&mut output).unwrap());
    let mut replies: Vec<_> = replies
        .filter_map(|it| {
            if let Message::Response(reply) = it {
                Some(reply)
            } else {
                None
            }
        })
        .collect();
    replies.pop();
    replies.split_off(1)
}

fn open(text: &str) -> (&'static str, Value) {
    (
        "textDocument/didOpen",
        json!({ "textDocument": { "uri": URI, "languageId": "kst", "version": 1, "text": text } }),
    )
}

fn at(line: usize, character: usize) -> Value {
    json!({ "textDocument": { "uri": URI }, "position": { "line": line, "character": character } })
}

#[test]
fn a_bad_request_gets_an_error_and_the_server_goes_on() {
    let replies = exchange([
        ("textDocument/rename", at(0, 0)),
        ("textDocument/hover", json!({ "position": "here" })),
        ("textDocument/didOpen", json!(7)),
        ("textDocument/hover", at(0, 0)),
        open("let a = facts"),
        ("textDocument/hover", at(900, 900)),
    ]);
    let results: Vec<_> = replies
        .into_iter()
        .map(|reply| reply.response_result.map_err(|error| error.code))
        .collect();
    assert_eq!(results[..3], [Err(-32601), Err(-32602), Ok(Value::Null)]);
    assert!(
        results[3].as_ref().unwrap()["contents"]["value"]
            .as_str()
            .unwrap()
            .contains("facts")
    );
}

#[test]
fn every_position_of_a_broken_file_gets_an_answer() {
    let text = "x.y[\"😀\r\nif (a[\"b\"] at c).é.'''\n\"${secret(\"é\").}\" ]. \"";
    let positions = (0..4).flat_map(|line| (0..26).map(move |character| at(line, character)));
    let requests: Vec<_> = positions
        .flat_map(|at| {
            [
                ("textDocument/completion", at.clone()),
                ("textDocument/hover", at),
            ]
        })
        .collect();
    let replies = exchange([open(text)].into_iter().chain(requests.clone()));
    assert_eq!(
        replies
            .iter()
            .filter(|reply| reply.response_result.is_ok())
            .count(),
        requests.len()
    );
}

#[test]
fn an_editor_that_vanishes_ends_the_server() {
    assert_eq!(Project::new().kst(&["lsp"]).code, Some(1));
}
