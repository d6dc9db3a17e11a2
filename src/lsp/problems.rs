//! The errors and warnings in one document.

use super::documents::{Documents, canonical, path_of};
use super::project::{Project, library_path};
use crate::diagnostics::{self, Place};
use crate::sema::survey::{Survey, survey};
use crate::syntax::ast::Item;
use lsp_types::*;

pub fn report(documents: &Documents, document: &TextDocumentItem) -> PublishDiagnosticsParams {
    // The library uses names that no program has.
    let project = Project::of(documents, &document.uri)
        .ok()
        .filter(|_| path_of(&document.uri) != canonical(&library_path()));
    let diagnostics = project.map_or_else(Vec::new, |project| problems(&project));
    PublishDiagnosticsParams { uri: document.uri.clone(), version: Some(document.version), diagnostics }
}

/// A tree with parts missing would give errors that are none, so those of syntax come alone.
fn problems(project: &Project) -> Vec<Diagnostic> {
    let (errors, warnings) = match &project.syntax_errors[..] {
        [] => {
            let Survey { errors, warnings, .. } = survey(&project.module);
            (errors, warnings)
        }
        errors => (errors.to_vec(), Vec::new()),
    };
    let errors = errors.iter().filter_map(|it| placed(project, it, DiagnosticSeverity::Error));
    let warnings = warnings.iter().filter(|it| it.span.is_some_and(|span| project.holds(span)));
    errors.chain(warnings.filter_map(|it| placed(project, it, DiagnosticSeverity::Warning))).collect()
}

/// An error in another file is shown at the call that led there, or else at the first import.
fn placed(
    project: &Project,
    problem: &diagnostics::Diagnostic,
    severity: DiagnosticSeverity,
) -> Option<Diagnostic> {
    let own = problem.span.unwrap_or(project.module.span);
    let imports = project
        .module
        .items
        .iter()
        .filter_map(|it| if let Item::Import(_, span) = it { Some(*span) } else { None });
    let later_file = imports.filter(|_| own.start > project.whole().end);
    let mut places =
        [own].into_iter().chain(problem.notes.iter().filter_map(|note| note.1)).chain(later_file);
    let span = places.find(|&span| project.holds(span))?;
    let Place { file, line, .. } = project.sources.place(own);
    let mut message =
        if span == own { problem.message.clone() } else { format!("{file}:{line}: {}", problem.message) };
    let mut related = Vec::new();
    for (note, span) in problem.notes.iter().take(diagnostics::NOTES_AT_EACH_END * 2) {
        match span.and_then(|span| project.location(span)) {
            Some(location) => related.push(DiagnosticRelatedInformation { location, message: note.clone() }),
            None => message += &format!("\n{note}"),
        }
    }
    Some(Diagnostic {
        range: project.range(span),
        severity: Some(severity),
        source: Some("toyc".into()),
        message: message.into(),
        related_information: Some(related),
        ..Default::default()
    })
}
