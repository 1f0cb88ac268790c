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
mod requests;
mod scope;

use std::sync::mpsc::{self, Sender};

use lsp_server::{Connection, ErrorCode, Message, Notification, ProtocolError, Request, Response};
use lsp_types::notification::{
    DidChangeTextDocument, DidChangeWatchedFiles, DidCloseTextDocument, DidOpenTextDocument,
    DidSaveTextDocument, Exit, Notification as Notice,
};
use lsp_types::request::{Completion, Formatting, GotoDefinition, HoverRequest, Request as Method};
use serde_json::json;

pub use checking::{Checked, Checker};
use documents::Documents;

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
        "textDocumentSync": { "openClose": true, "change": lsp_types::TextDocumentSyncKind::FULL, "save": true },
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
    converse(&connection, to_check)?;
    drop(connection);
    Ok(io.join()?)
}

fn converse(connection: &Connection, to_check: Sender<Documents>) -> Result<(), ServeError> {
    let mut documents = Documents::default();
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request)? => return Ok(()),
            Message::Request(request) => {
                _ = connection.sender.send(answer(&documents, request).into())
            }
            Message::Notification(notification) if notification.method == Exit::METHOD => break,
            Message::Notification(notification) => {
                if take_note(&mut documents, notification).is_some() {
                    _ = to_check.send(documents.clone());
                }
            }
            Message::Response(_) => {}
        }
    }
    Err(ServeError::NoShutdown)
}

fn answer(documents: &Documents, request: Request) -> Response {
    fn with<M: Method>(request: Request, handle: impl FnOnce(M::Params) -> M::Result) -> Response {
        match serde_json::from_value(request.params) {
            Ok(parameters) => Response::new_ok(request.id, handle(parameters)),
            Err(error) => Response::new_err(
                request.id,
                ErrorCode::InvalidParams as i32,
                error.to_string(),
            ),
        }
    }
    match request.method.as_str() {
        Completion::METHOD => with::<Completion>(request, |it| {
            requests::complete(documents, &it.text_document_position)
        }),
        HoverRequest::METHOD => with::<HoverRequest>(request, |it| {
            requests::hover(documents, &it.text_document_position_params)
        }),
        GotoDefinition::METHOD => with::<GotoDefinition>(request, |it| {
            requests::definition(documents, &it.text_document_position_params)
        }),
        Formatting::METHOD => with::<Formatting>(request, |it| {
            requests::format(documents, &it.text_document.uri)
        }),
        other => Response::new_err(
            request.id,
            ErrorCode::MethodNotFound as i32,
            format!("kst does not serve {other}"),
        ),
    }
}

/// `None` if nothing that is checked can have changed.
fn take_note(documents: &mut Documents, notification: Notification) -> Option<()> {
    fn parameters<N: Notice>(notification: Notification) -> Option<N::Params> {
        notification.extract(N::METHOD).ok()
    }
    match notification.method.as_str() {
        DidOpenTextDocument::METHOD => {
            let opened = parameters::<DidOpenTextDocument>(notification)?.text_document;
            documents.set(opened.uri, opened.version, &opened.text);
        }
        DidChangeTextDocument::METHOD => {
            let mut changed = parameters::<DidChangeTextDocument>(notification)?;
            let whole = changed.content_changes.pop()?;
            documents.set(
                changed.text_document.uri,
                changed.text_document.version,
                &whole.text,
            );
        }
        DidCloseTextDocument::METHOD => documents.close(
            &parameters::<DidCloseTextDocument>(notification)?
                .text_document
                .uri,
        ),
        DidSaveTextDocument::METHOD | DidChangeWatchedFiles::METHOD => {}
        _ => return None,
    }
    Some(())
}
