//! The files that the editor has open, whose text takes the place of that on disk.

use crate::api::program::Disk;
use crate::syntax::{self, Files, ast::Item};
use lsp_types::*;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use serde_json::from_value;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use walkdir::{DirEntry, WalkDir};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');
/// How many of a folder's files are searched for imports, at each keystroke.
const MOST_NEIGHBOURS: usize = 200;

pub struct Documents {
    open: BTreeMap<PathBuf, TextDocumentItem>,
    /// The folder that the editor has open.
    workspace: Option<PathBuf>,
}

/// A document that is no file goes by its whole URI.
pub fn path_of(uri: &Uri) -> PathBuf {
    let path = uri
        .0
        .strip_prefix("file://")
        .map_or(uri.0.as_str().into(), |path| percent_decode_str(path).decode_utf8_lossy());
    canonical(Path::new(&*path))
}

pub fn canonical(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn programs(walk: WalkDir) -> impl Iterator<Item = PathBuf> {
    let is_shown = |it: &DirEntry| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".");
    let paths = walk.into_iter().filter_entry(is_shown).flatten().map(DirEntry::into_path);
    paths.filter(|it| it.extension().is_some_and(|it| it == "toy") && it.is_file()).map(|it| canonical(&it))
}

/// The programs in a file's own folder and in the one above.
fn neighbours(path: &Path) -> BTreeSet<PathBuf> {
    let near =
        path.ancestors().skip(1).take(2).flat_map(|folder| programs(WalkDir::new(folder).max_depth(1)));
    near.take(MOST_NEIGHBOURS).collect()
}

impl Documents {
    pub fn new(workspace: Option<&Uri>) -> Self {
        Self { open: BTreeMap::new(), workspace: workspace.map(path_of) }
    }

    /// Takes in what the editor tells of its documents. Gives one that has been closed.
    pub fn follow(
        &mut self,
        lsp_server::Notification { method, params }: lsp_server::Notification,
    ) -> Option<Uri> {
        match method.as_str().into() {
            LspNotificationMethod::TextDocumentDidOpen => {
                let DidOpenTextDocumentParams { text_document } = from_value(params).ok()?;
                self.open.insert(path_of(&text_document.uri), text_document);
            }
            LspNotificationMethod::TextDocumentDidChange => {
                let DidChangeTextDocumentParams { text_document, mut content_changes } =
                    from_value(params).ok()?;
                let document = self.open.get_mut(&path_of(&text_document.text_document_identifier.uri))?;
                if let TextDocumentContentChangeEvent::TextDocumentContentChangeWholeDocument(whole) =
                    content_changes.pop()?
                {
                    (document.text, document.version) = (whole.text, text_document.version);
                }
            }
            LspNotificationMethod::TextDocumentDidClose => {
                let DidCloseTextDocumentParams { text_document } = from_value(params).ok()?;
                return self.open.remove(&path_of(&text_document.uri)).map(|document| document.uri);
            }
            _ => {}
        }
        None
    }

    pub fn open(&self) -> impl Iterator<Item = &TextDocumentItem> {
        self.open.values()
    }

    /// The editor's own name for a file, if it has it open.
    pub fn uri_of(&self, path: &Path) -> Uri {
        let path = canonical(path);
        let made = || Uri(format!("file://{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED)));
        self.open.get(&path).map_or_else(made, |document| document.uri.clone())
    }

    /// A file's neighbours, and every program in the editor's folder.
    pub fn in_workspace(&self, path: &Path) -> BTreeSet<PathBuf> {
        self.workspace
            .iter()
            .flat_map(|folder| programs(WalkDir::new(folder)))
            .chain(neighbours(path))
            .collect()
    }

    /// The programs that a file is part of: those that import it, however indirectly, or else itself.
    pub fn roots(&self, path: &Path) -> Vec<PathBuf> {
        self.roots_among(path, &BTreeSet::new())
    }

    /// The same, with more files to search than the open ones and the neighbours.
    pub fn roots_among(&self, path: &Path, others: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let (mut roots, mut seen, mut waiting) =
            (Vec::new(), BTreeSet::from([path.to_owned()]), vec![path.to_owned()]);
        while let Some(file) = waiting.pop() {
            let importers =
                Vec::from_iter(self.importers(&file, others).filter(|it| seen.insert(it.clone())));
            roots.extend(importers.is_empty().then_some(file));
            waiting.extend(importers.into_iter().rev());
        }
        roots
    }

    /// The open files come first, then the neighbours.
    fn importers(&self, path: &Path, others: &BTreeSet<PathBuf>) -> impl Iterator<Item = PathBuf> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let imports = move |other: &PathBuf| {
            let leads_here = |item: &Item| matches!(item, Item::Import(own, _) if canonical(&other.with_file_name(own)) == path);
            let text = self.read(other).ok().filter(|text| text.contains(&*name));
            text.is_some_and(|text| syntax::parse_text(&text, 0).module.items.iter().any(leads_here))
        };
        self.open.keys().cloned().chain(neighbours(path)).chain(others.iter().cloned()).filter(imports)
    }
}

impl Files for Documents {
    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(canonical(path))
    }

    /// An editor that sends a byte order mark also counts it as a column.
    fn read(&self, path: &Path) -> io::Result<String> {
        let held = |text: &String| {
            text.strip_prefix('\u{feff}').map_or_else(|| text.clone(), |rest| format!(" {rest}"))
        };
        self.open.get(&canonical(path)).map_or_else(|| Disk.read(path), |document| Ok(held(&document.text)))
    }
}
