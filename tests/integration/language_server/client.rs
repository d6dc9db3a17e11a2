//! An editor's side of the protocol.

use crate::workshop::Workshop;
use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};
use std::io::BufReader;
use std::process::{Child, ChildStdout, Stdio};

pub struct Client {
    pub workshop: Workshop,
    server: Child,
    replies: BufReader<ChildStdout>,
    /// The open document's name and text.
    name: String,
    text: String,
}

impl Client {
    pub fn start(files: &[(&str, &str)]) -> Self {
        let workshop = Workshop::with(files);
        let mut command = workshop.command("toyc --lsp");
        command.env("XDG_CACHE_HOME", workshop.path("cache")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let replies = BufReader::new(server.stdout.take().unwrap());
        let mut client = Self { workshop, server, replies, name: String::new(), text: String::new() };
        client.request("initialize", json!({ "capabilities": {}, "rootUri": client.uri("") })).unwrap();
        client.notify("initialized", json!({}));
        client
    }

    pub fn uri(&self, name: &str) -> String {
        format!("file://{}", self.workshop.path(name).display()).replace(' ', "%20")
    }

    fn send(&mut self, message: Message) {
        message.write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    fn notify(&mut self, method: &str, params: Value) {
        self.send(Notification::new(method.into(), params).into());
    }

    fn receive(&mut self) -> Message {
        Message::read(&mut self.replies).unwrap().expect("the server has stopped")
    }

    pub fn request(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.send(Request::new(1.into(), method.into(), params).into());
        loop {
            if let Message::Response(response) = self.receive() {
                return response.response_result.map_err(|error| error.message);
            }
        }
    }

    /// Opens a document or changes it, and gives its errors and warnings.
    pub fn edit(&mut self, name: &str, text: &str) -> Vec<Value> {
        let (uri, version) = (self.uri(name), text.len());
        let document = json!({ "uri": uri, "languageId": "toy", "version": version, "text": text });
        let method = if self.name == name { "textDocument/didChange" } else { "textDocument/didOpen" };
        self.notify(method, json!({ "textDocument": document, "contentChanges": [{ "text": text }] }));
        (self.name, self.text) = (name.into(), text.into());
        loop {
            if let Message::Notification(Notification { params, .. }) = self.receive()
                && (&params["uri"], &params["version"]) == (&json!(uri), &json!(version))
            {
                return params["diagnostics"].as_array().unwrap().clone();
            }
        }
    }

    /// The position of the `^` in a piece of the document.
    pub fn position(&self, piece: &str) -> Value {
        let at = self.text.find(&piece.replace('^', "")).unwrap() + piece.find('^').unwrap();
        let line = self.text[..at].rsplit('\n').next().unwrap();
        json!({ "line": self.text[..at].matches('\n').count(), "character": line.encode_utf16().count() })
    }

    /// Asks about the open document. Each method ignores the parameters that are not its own.
    pub fn ask_with(&mut self, method: &str, piece: &str, new_name: &str) -> Result<Value, String> {
        let params = json!({
            "textDocument": { "uri": self.uri(&self.name) },
            "position": self.position(piece),
            "range": { "start": self.position("^"), "end": { "line": 9999, "character": 0 } },
            "newName": new_name,
            "context": { "includeDeclaration": true, "triggerKind": 1 },
            "options": { "tabSize": 8, "insertSpaces": false },
        });
        self.request(&format!("textDocument/{method}"), params)
    }

    pub fn ask(&mut self, method: &str, piece: &str) -> Value {
        self.ask_with(method, piece, "").unwrap()
    }

    pub fn stop(mut self) {
        self.request("shutdown", Value::Null).unwrap();
        self.notify("exit", Value::Null);
        assert!(self.server.wait().unwrap().success());
    }
}
