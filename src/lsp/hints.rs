//! What is shown of a name: its types on hover, and inline after its declaration.

use super::Answer;
use super::documents::Documents;
use super::project::Project;
use crate::diagnostics::Span;
use crate::sema::manual::Entry;
use crate::sema::resolve::{Definition, Kind};
use crate::sema::survey::{Observation, survey};
use lsp_types::*;

/// An inline hint names no more types than this.
const MOST_INLINE_TYPES: usize = 3;

pub fn hover(documents: &Documents, params: HoverParams) -> Answer<Hover> {
    let TextDocumentPositionParams { text_document, position } = params.text_document_position_params;
    let project = Project::of(documents, &text_document.uri)?;
    let survey = survey(&project.module);
    let Some((span, target)) = project.name_at(&survey.names, position) else { return Ok(None) };
    let entry = match target.and_then(|it| Some((it, survey.names.definitions.get(&it)?))) {
        Some((target, definition)) => {
            let observations = survey.observations.get(&target).map_or(&[][..], Vec::as_slice);
            Some(with_types(entry(&project, target, definition), definition, observations))
        }
        None => Entry::of_given(project.sources.slice(span)),
    };
    Ok(entry.map(|entry| Hover { contents: markdown(&entry).into(), range: Some(project.range(span)) }))
}

pub fn markdown(Entry { usage, meaning }: &Entry) -> MarkupContent {
    MarkupContent { kind: MarkupKind::Markdown, value: format!("```toy\n{usage}\n```\n{meaning}") }
}

/// A definition as it is written, with its comment.
pub fn entry(project: &Project, name: Span, definition: &Definition) -> Entry {
    let span = match (definition.kind, definition.structure) {
        (Kind::Function(prototype), _) => prototype.span,
        (Kind::Field(field), _) => field.span,
        (Kind::Struct, Some(structure)) => structure.span,
        _ => name,
    };
    let mut entry = Entry::at(&project.sources, span);
    match (definition.kind, definition.structure) {
        (Kind::Struct, Some(structure)) => {
            let fields =
                structure.fields.iter().map(|field| format!("  {};\n", project.sources.slice(field.span)));
            entry.usage += &format!(" {{\n{}}}", String::from_iter(fields));
        }
        // The comment above a parameter is its function's.
        (Kind::Parameter | Kind::Index | Kind::Constant, _) if definition.scope.is_some() => {
            entry.meaning.clear()
        }
        _ => {}
    }
    entry
}

fn with_types(mut entry: Entry, definition: &Definition, observations: &[Observation]) -> Entry {
    let is_same = observations.iter().all(|it| it.text == observations[0].text);
    let line = |Observation { text, call }: &Observation| match (call, definition.kind) {
        (Some(call), Kind::Function(_)) => format!("{call}{text}"),
        (Some(call), _) if !is_same => format!("{}{text}  # in {call}", definition.name),
        _ => format!("{}{text}", definition.name),
    };
    let mut lines = Vec::from_iter(observations.iter().map(line));
    lines.dedup();
    if matches!(definition.kind, Kind::Function(_)) || lines.is_empty() {
        lines.insert(0, entry.usage);
    }
    entry.usage = lines.join("\n");
    entry
}

pub fn inlay_hints(documents: &Documents, params: InlayHintParams) -> Answer<Vec<InlayHint>> {
    let project = Project::of(documents, &params.text_document.uri)?;
    let (survey, shown) =
        (survey(&project.module), project.offset(params.range.start)..=project.offset(params.range.end));
    let hint = |(span, definition): (&Span, &Definition)| {
        (definition.is_inferred && shown.contains(&span.end)).then_some(())?;
        let mut types: Vec<&str> = Vec::new();
        for ty in survey.observations.get(span)?.iter().filter_map(|it| it.text.strip_prefix(": ")) {
            types.extend((!types.contains(&ty)).then_some(ty));
        }
        let more = if types.len() > MOST_INLINE_TYPES { " | …" } else { "" };
        types.truncate(MOST_INLINE_TYPES);
        Some(InlayHint {
            position: project.range(Span::at(after_indices(&project, span.end))).start,
            label: format!(": {}{more}", (!types.is_empty()).then(|| types.join(" | "))?).into(),
            kind: Some(InlayHintKind::Type),
            text_edits: None,
            tooltip: None,
            padding_left: None,
            padding_right: None,
            data: None,
        })
    };
    let mut hints = Vec::from_iter(survey.names.definitions.iter().filter_map(hint));
    hints.sort_by_key(|hint| hint.position);
    Ok(Some(hints))
}

/// An annotation of `var c[i, j]` would come after the indices.
fn after_indices(project: &Project, name_end: u32) -> u32 {
    let (rest, mut depth) = (project.sources.slice(Span { start: name_end, ..project.whole() }), 0);
    let closes = |byte| {
        depth += i32::from(byte == b'[') - i32::from(byte == b']');
        depth == 0
    };
    name_end + rest.bytes().position(closes).filter(|&last| last > 0).map_or(0, |last| last as u32 + 1)
}
