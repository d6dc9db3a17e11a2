//! `--lsp`: the language server. Each answer comes from a fresh run of the front end, which never runs the program.

mod completion;
mod documents;
mod hints;
mod navigation;
mod problems;
mod project;

use documents::Documents;
use lsp_server::{Connection, ErrorCode, Message, Response};
use lsp_types::*;
use serde_json::{Value, json};
use std::error::Error;

/// A refusal's text is shown to the user.
type Answer<T> = Result<Option<T>, String>;

/// Serves the editor on standard input and output, until it says to stop or goes away.
pub fn serve() -> Result<(), Box<dyn Error>> {
    const WHOLE_TEXT: u8 = 1;
    let (connection, threads) = Connection::stdio();
    let client = connection.initialize(json!({
        "textDocumentSync": { "openClose": true, "change": WHOLE_TEXT, "save": true },
        "hoverProvider": true,
        "inlayHintProvider": true,
        "definitionProvider": true,
        "referencesProvider": true,
        "renameProvider": true,
        "completionProvider": { "triggerCharacters": ["."] },
        "documentFormattingProvider": true,
    }))?;
    let workspace = client["rootUri"].as_str().map(|it| Uri(it.into()));
    let (mut documents, mut is_stale) = (Documents::new(workspace.as_ref()), false);
    let publish = |report| {
        let method = PublishDiagnosticsNotification::METHOD.into();
        connection.sender.send(lsp_server::Notification::new(method, report).into())
    };
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request)? => break,
            Message::Request(request) => connection.sender.send(respond(&documents, request).into())?,
            Message::Notification(notification) if notification.method == "exit" => break,
            Message::Notification(notification) => {
                is_stale |= notification.method.starts_with("textDocument/did");
                if let Some(uri) = documents.follow(notification) {
                    publish(PublishDiagnosticsParams { uri, version: None, diagnostics: Vec::new() })?;
                }
            }
            Message::Response(_) => {}
        }
        // While more keystrokes wait, the errors would be out of date at once.
        if connection.receiver.is_empty() && std::mem::take(&mut is_stale) {
            documents.open().try_for_each(|document| publish(problems::report(&documents, document)))?;
        }
    }
    drop(connection);
    Ok(threads.join()?)
}

fn respond(documents: &Documents, request: lsp_server::Request) -> Response {
    use LspRequestMethod::*;
    let lsp_server::Request { id, method, params } = request;
    let outcome = match method.as_str().into() {
        TextDocumentHover => answer(documents, params, hints::hover),
        TextDocumentInlayHint => answer(documents, params, hints::inlay_hints),
        TextDocumentDefinition => answer(documents, params, navigation::definition),
        TextDocumentReferences => answer(documents, params, navigation::references),
        TextDocumentRename => answer(documents, params, navigation::rename),
        TextDocumentCompletion => answer(documents, params, completion::complete),
        TextDocumentFormatting => answer(documents, params, formatting),
        _ => Err((ErrorCode::MethodNotFound, format!("toyc does not answer {method}"))),
    };
    match outcome {
        Ok(result) => Response::new_ok(id, result),
        Err((code, message)) => Response::new_err(id, code as i32, message),
    }
}

fn answer<P: serde::de::DeserializeOwned, T: serde::Serialize>(
    documents: &Documents,
    params: Value,
    handler: fn(&Documents, P) -> Answer<T>,
) -> Result<Value, (ErrorCode, String)> {
    let params =
        serde_json::from_value(params).map_err(|error| (ErrorCode::InvalidParams, error.to_string()))?;
    handler(documents, params)
        .map(|result| json!(result))
        .map_err(|message| (ErrorCode::RequestFailed, message))
}

/// Text that does not parse is left as it is.
fn formatting(documents: &Documents, params: DocumentFormattingParams) -> Answer<Vec<TextEdit>> {
    let project = project::Project::of(documents, &params.text_document.uri)?;
    let (file, sources) = (project.file, &project.sources);
    let edits = |mut new_text: String| {
        let (old, mut span) = (sources.text(file), project.whole());
        let is_changed = new_text != old;
        // Some editors add a line if an edit reaches past the last one.
        if old.ends_with('\n') && !old.ends_with("\r\n") && new_text.pop().is_some() {
            span.end -= 1;
        }
        Vec::from_iter(is_changed.then(|| TextEdit { range: project.range(span), new_text }))
    };
    Ok(crate::syntax::format(sources, file).ok().map(edits))
}
