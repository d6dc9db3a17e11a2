//! From a name to its definition and its other uses, and renaming those.

use super::Answer;
use super::documents::{Documents, canonical, path_of};
use super::project::{Project, library_path};
use crate::diagnostics::Span;
use crate::sema::resolve::{Kind, Names, resolve};
use crate::syntax::{self, Files, ast::Item};
use lsp_types::*;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};

pub fn definition(documents: &Documents, params: DefinitionParams) -> Answer<Location> {
    let TextDocumentPositionParams { text_document, position } = params.text_document_position_params;
    let project = Project::of(documents, &text_document.uri)?;
    let at = project.offset(position);
    for item in &project.module.items {
        if let Item::Import(name, span) = item
            && (span.start..=span.end).contains(&at)
        {
            let path = Path::new(project.sources.name(project.file)).with_file_name(name);
            return Ok(Some(Location { uri: documents.uri_of(&path), range: Range::default() }));
        }
    }
    let target = project.name_at(&resolve(&project.module, |_| true), position).and_then(|it| it.1);
    Ok(target.and_then(|span| project.location(span)))
}

pub fn references(documents: &Documents, params: ReferenceParams) -> Answer<Vec<Location>> {
    let TextDocumentPositionParams { text_document, position } = params.text_document_position_params;
    let project = Project::of(documents, &text_document.uri)?;
    let names = resolve(&project.module, |_| true);
    let Some((_, Some(target))) = project.name_at(&names, position) else { return Ok(None) };
    let uses = uses_of(&names, target).filter(|&span| params.context.include_declaration || span != target);
    Ok(Some(uses.filter_map(|span| project.location(span)).collect()))
}

fn uses_of(names: &Names, target: Span) -> impl Iterator<Item = Span> {
    BTreeSet::from_iter(names.uses.iter().filter(|it| it.1 == Some(target)).map(|it| it.0)).into_iter()
}

pub fn rename(documents: &Documents, params: RenameParams) -> Answer<WorkspaceEdit> {
    let (TextDocumentPositionParams { text_document, position }, new) =
        (params.text_document_position_params, params.new_name);
    let project = Project::of(documents, &text_document.uri)?;
    let names = resolve(&project.module, |_| true);
    let Some((span, target)) = project.name_at(&names, position) else { return Ok(None) };
    let old = project.sources.slice(span);
    let is_extern = |it: &Item| matches!(it, Item::Extern(prototype) if Some(prototype.name.span) == target);
    let refusal = |reason: &str| Err(format!("`{old}` cannot be renamed, as {reason}"));
    let target = match target.and_then(|it| Some((it, names.definitions.get(&it)?.kind))) {
        _ if !syntax::is_name(&new) => return Err(format!("`{new}` cannot be a name")),
        _ if project.module.items.iter().any(is_extern) => return refusal("it is the name of a C function"),
        Some((_, Kind::Field(_))) => return refusal("data files and callers also go by a field's name"),
        Some((_, Kind::Function(_))) if old == "main" => return refusal("a program starts there"),
        Some((target, _))
            if syntax::is_name(old) && path_of(&text_document.uri) != canonical(&library_path()) =>
        {
            target
        }
        _ => return refusal("this program does not define it"),
    };
    // Other programs may import the file that defines it.
    let (path, offset) = (
        canonical(Path::new(project.sources.place(target).file)),
        project.sources.text_around(target).1 as u32,
    );
    let files = documents.in_workspace(&path);
    let mut roots = BTreeSet::from_iter(documents.roots_among(&path, &files));
    roots.insert(project.sources.place(project.module.span).file.into());
    let mut changes = HashMap::<Uri, Vec<TextEdit>>::new();
    for root in &roots {
        let project = Project::under(documents, documents, root, &path)?;
        let start = project.whole().start + offset;
        for span in renamed(documents, &project, Span { start, end: start + old.len() as u32 }, &new)? {
            let Some(Location { uri, range }) = project.location(span) else { continue };
            let (edits, edit) = (changes.entry(uri).or_default(), TextEdit { range, new_text: new.clone() });
            edits.extend((!edits.contains(&edit)).then_some(edit));
        }
    }
    // An imported file may use a name that each of its importers defines.
    let mut affected = changes.keys().flat_map(|uri| documents.roots_among(&path_of(uri), &files));
    if let Some(other) = affected.find(|root| Project::under(documents, documents, root, &path).is_err()) {
        return refusal(&format!("{} also imports a file that uses it", other.display()));
    }
    Ok(Some(WorkspaceEdit { changes: Some(changes), ..Default::default() }))
}

/// The spans to change, if every name then still means what it did.
fn renamed(documents: &Documents, project: &Project, target: Span, new: &str) -> Result<Vec<Span>, String> {
    if let Some(span) = project.syntax_errors.first().and_then(|error| error.span) {
        let place = project.sources.place(span);
        return Err(format!("mend the error at {}:{} first, as it may hide a use", place.file, place.line));
    }
    let (names, mut edited) = (resolve(&project.module, |_| true), Edited(BTreeMap::new()));
    let old = project.sources.slice(target);
    let is_parameter = names
        .definitions
        .get(&target)
        .is_some_and(|it| it.scope.is_some() && matches!(it.kind, Kind::Parameter | Kind::Constant));
    if names.contested.contains(&target)
        || is_parameter && [old, new].iter().any(|it| names.loose_keywords.contains(it))
    {
        return Err(format!("only types could tell whether some call means this `{old}`"));
    }
    let spans = Vec::from_iter(uses_of(&names, target));
    edited
        .0
        .extend(project.sources.files().map(|(name, text)| (canonical(Path::new(name)), text.to_owned())));
    for &span in spans.iter().rev() {
        let (path, start) =
            (canonical(Path::new(project.sources.place(span).file)), project.sources.text_around(span).1);
        edited.0.entry(path).or_default().replace_range(start..start + (span.end - span.start) as usize, new);
    }
    let root = Path::new(project.sources.place(project.module.span).file);
    let after = Project::under(documents, &edited, root, root)?;
    let is_same =
        after.syntax_errors.is_empty() && meanings(&resolve(&after.module, |_| true)) == meanings(&names);
    if is_same { Ok(spans) } else { Err(format!("`{new}` would clash with another use of that name")) }
}

/// For each name in order, which of them defines it. Last come the numbers of errors, of guesses and of different items.
fn meanings(names: &Names) -> (Vec<Option<usize>>, [usize; 3]) {
    let uses = BTreeMap::from_iter(names.uses.iter().copied());
    let spans = Vec::from_iter(uses.keys().copied());
    let items =
        names.definitions.values().filter(|it| it.scope.is_none() && !matches!(it.kind, Kind::Field(_)));
    let items = BTreeSet::from_iter(items.map(|it| (it.name, matches!(it.kind, Kind::Struct))));
    (
        uses.values().map(|target| spans.binary_search(target.as_ref()?).ok()).collect(),
        [names.errors.len() + names.doubts.len(), names.contested.len(), items.len()],
    )
}

struct Edited(BTreeMap<PathBuf, String>);

impl Files for Edited {
    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(canonical(path))
    }

    fn read(&self, path: &Path) -> io::Result<String> {
        self.0.get(&canonical(path)).cloned().ok_or(io::ErrorKind::NotFound.into())
    }
}
