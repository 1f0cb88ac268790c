//! The language server. Knows the protocol and the text in the editor; what `kst check` does is handed in.
//!
//! Requests are answered from the syntax tree alone, so they are quick and work in a file that does not parse.
//! Checking runs beside them, on a thread of its own.

mod checking;
mod cursor;
mod declarations;
mod documents;
mod imports;
mod position;
mod protocol;
mod requests;
mod scope;

use std::sync::mpsc::{self, Sender};

use lsp_server::{Connection, ErrorCode, Message, Notification, ProtocolError, Request, Response};
use serde_json::{Value, from_value, json};

pub use checking::{Checked, Checker};
use documents::Documents;
use protocol::DocumentParams;

const SYNC_WHOLE_TEXT: u8 = 1;

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("{0}")]
    Protocol(#[from] ProtocolError),
    #[error("{0}")]
    Io(#[from] std::io::Error),
    #[error("the editor left without asking for a shutdown")]
    NoShutdown,
}

/// Serves one editor on standard input and output, until it leaves.
pub fn serve(checker: impl Checker) -> Result<(), ServeError> {
    let (connection, io) = Connection::stdio();
    let (id, _) = connection.initialize_start()?;
    let capabilities = json!({
        "positionEncoding": "utf-16",
        "textDocumentSync": { "openClose": true, "change": SYNC_WHOLE_TEXT, "save": true },
        "completionProvider": { "triggerCharacters": [".", "\"", "/"] },
        "hoverProvider": true,
        "definitionProvider": true,
        "documentFormattingProvider": true,
    });
    let server = json!({ "name": "kst", "version": env!("CARGO_PKG_VERSION") });
    connection.initialize_finish(
        id,
        json!({ "capabilities": capabilities, "serverInfo": server }),
    )?;

    let (to_check, edits) = mpsc::channel();
    let sender = connection.sender.clone();
    let publish = move |notification: Notification| _ = sender.send(notification.into());
    std::thread::Builder::new()
        .spawn(move || checking::keep_checking(&checker, &edits, publish))?;
    handle_messages(&connection, to_check)?;
    drop(connection);
    Ok(io.join()?)
}

fn handle_messages(connection: &Connection, to_check: Sender<Documents>) -> Result<(), ServeError> {
    let mut documents = Documents::default();
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request)? => return Ok(()),
            Message::Request(request) => {
                _ = connection.sender.send(answer(&documents, request).into())
            }
            Message::Notification(notification) if notification.method == "exit" => break,
            Message::Notification(notification) => {
                if update(&mut documents, notification).is_some() {
                    _ = to_check.send(documents.clone());
                }
            }
            Message::Response(_) => {}
        }
    }
    Err(ServeError::NoShutdown)
}

fn answer(documents: &Documents, request: Request) -> Response {
    let Request { id, method, params } = request;
    let result: Result<Option<Value>, _> = match method.as_str() {
        "textDocument/completion" => {
            from_value(params).map(|at| requests::complete(documents, &at))
        }
        "textDocument/hover" => from_value(params).map(|at| requests::hover(documents, &at)),
        "textDocument/definition" => {
            from_value(params).map(|at| requests::definition(documents, &at))
        }
        "textDocument/formatting" => from_value(params).map(|of| requests::format(documents, &of)),
        _ => {
            let message = format!("kst does not serve {method}");
            return Response::new_err(id, ErrorCode::MethodNotFound as i32, message);
        }
    };
    match result {
        Ok(result) => Response::new_ok(id, result),
        Err(error) => Response::new_err(id, ErrorCode::InvalidParams as i32, error.to_string()),
    }
}

/// `None` if nothing that is checked can have changed.
fn update(documents: &mut Documents, notification: Notification) -> Option<()> {
    let Notification { method, params } = notification;
    if method == "workspace/didChangeWatchedFiles" {
        return Some(());
    }
    let DocumentParams {
        text_document: document,
        mut content_changes,
    } = from_value(params).ok()?;
    match method.as_str() {
        "textDocument/didOpen" => documents.set(document.uri, document.version?, &document.text?),
        "textDocument/didChange" => documents.set(
            document.uri,
            document.version?,
            &content_changes.pop()?.text,
        ),
        "textDocument/didClose" => documents.close(&document.uri),
        "textDocument/didSave" => {}
        _ => return None,
    }
    Some(())
}
