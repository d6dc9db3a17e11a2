//! The names that can be written at a position. The editor narrows them to what has been typed.

use super::Answer;
use super::documents::Documents;
use super::hints::{entry, markdown};
use super::project::Project;
use crate::diagnostics::Span;
use crate::sema::manual::Entry;
use crate::sema::resolve::{Definition, Kind, resolve};
use crate::{sema, syntax};
use lsp_types::*;
use std::collections::BTreeMap;

pub fn complete(documents: &Documents, params: CompletionParams) -> Answer<Vec<CompletionItem>> {
    let TextDocumentPositionParams { text_document, position } = params.text_document_position_params;
    let project = Project::of(documents, &text_document.uri)?;
    let (at, names) = (project.offset(position), resolve(&project.module, |_| true));
    let line =
        project.sources.slice(Span { start: project.offset(Position { character: 0, ..position }), end: at });
    let Some(path) = syntax::path_before_word(line) else { return Ok(None) };

    // An inner definition comes later, and so hides an outer one.
    let mut definitions = Vec::from_iter(&names.definitions);
    definitions.retain(|(_, it)| {
        it.scope.is_none_or(|scope| (scope.start..=scope.end).contains(&at)) && !it.name.contains(' ')
    });
    definitions.sort_by_key(|(span, it)| (it.scope.is_some(), **span));
    let (fields, others): (Vec<_>, Vec<_>) =
        definitions.into_iter().partition(|(_, it)| matches!(it.kind, Kind::Field(_)));
    let own = |(&span, definition): (&Span, &Definition)| {
        item(definition.name, kind(definition), Some(entry(&project, span, definition)))
    };
    let items = match path.split_first() {
        Some((first, rest)) => {
            let whole = others.iter().rfind(|it| it.1.name == *first).and_then(|it| it.1.structure);
            let held = rest.iter().fold(whole, |whole, name| {
                names.definitions[&whole?.fields.iter().find(|it| it.name.text == *name)?.name.span].structure
            });
            // Where the struct is not known, any field may be meant.
            let is_held =
                |span: &Span| held.is_none_or(|it| it.fields.iter().any(|field| field.name.span == *span));
            Vec::from_iter(fields.into_iter().filter(|it| is_held(it.0)).map(own))
        }
        None => {
            let keywords = syntax::KEYWORDS.iter().map(|word| item(word, CompletionItemKind::Keyword, None));
            let given = sema::given_names()
                .map(|name| item(name, CompletionItemKind::Function, Entry::of_given(name)));
            keywords.chain(given).chain(others.into_iter().map(own)).collect()
        }
    };
    Ok(Some(BTreeMap::from_iter(items.into_iter().map(|it| (it.label.clone(), it))).into_values().collect()))
}

fn kind(definition: &Definition) -> CompletionItemKind {
    match definition.kind {
        Kind::Function(_) | Kind::Closure => CompletionItemKind::Function,
        Kind::Struct => CompletionItemKind::Struct,
        Kind::Field(_) => CompletionItemKind::Field,
        Kind::Constant => CompletionItemKind::Constant,
        Kind::Parameter | Kind::Variable | Kind::Index => CompletionItemKind::Variable,
    }
}

fn item(name: &str, kind: CompletionItemKind, entry: Option<Entry>) -> CompletionItem {
    let documentation = entry.map(|entry| markdown(&entry).into());
    CompletionItem { label: name.into(), kind: Some(kind), documentation, ..Default::default() }
}
