//! The record of the passes' decisions, which `--explain` shows line by line.

use super::Origins;
use crate::diagnostics::Sources;
use crate::ir::Location;
use crate::loops::Notes;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

/// A list of fused lines is cut after this many.
const MOST_LINES_NAMED: usize = 12;

/// A line of a file.
type Line = (String, u32);
/// The line and column of each call at which code was inlined, from the innermost out.
type Calls = Vec<(Line, u32)>;

/// The remarks on each line, kept apart by the calls at which it was inlined.
#[derive(Clone, Debug, Default)]
pub struct Explanation(BTreeMap<Line, BTreeMap<Calls, Vec<String>>>);

impl Explanation {
    pub fn add(&mut self, notes: Notes, origins: &Origins) {
        let line_of = |site| origins.location(site).place().map(|place| (place.file.to_owned(), place.line));
        for (group, relation) in notes.groups.into_inner() {
            let lines: BTreeSet<_> = group.iter().copied().filter_map(line_of).collect();
            for (site, line) in group.into_iter().filter_map(|site| Some((site, line_of(site)?))) {
                let name = |other| name(other, &line.0);
                let others: Vec<_> =
                    lines.iter().filter(|&other| *other != line).take(MOST_LINES_NAMED).map(name).collect();
                let more = if lines.len() > MOST_LINES_NAMED + 1 { " and more" } else { "" };
                match others.len() {
                    0 => {}
                    1 => self.add_at(origins.location(site), format!("{relation} line {}", others[0])),
                    _ => self.add_at(
                        origins.location(site),
                        format!("{relation} lines {}{more}", others.join(", ")),
                    ),
                }
            }
        }
        for (site, remark, cause) in notes.remarks.into_inner() {
            let Some(line) = line_of(site) else { continue };
            let cause = match cause.and_then(line_of) {
                Some(cause) if cause == line => "this line".into(),
                Some(cause) => format!("line {}", name(&cause, &line.0)),
                None => "another line".into(),
            };
            self.add_at(origins.location(site), remark.replace("{line}", &cause));
        }
    }

    pub fn add_at(&mut self, location: Location, remark: String) {
        let mut calls =
            Vec::from_iter(location.chain().into_iter().map(|it| ((it.file.to_owned(), it.line), it.column)));
        // The library's code is placed at its call.
        calls.dedup();
        if !calls.is_empty() {
            let remarks = self.0.entry(calls.remove(0).0).or_default().entry(calls).or_default();
            remarks.extend((!remarks.contains(&remark)).then_some(remark));
        }
    }

    pub fn render(&self, sources: &Sources) -> String {
        let mut text = String::new();
        for ((file, line), by_calls) in &self.0 {
            let source: String =
                sources.line_text(file, *line).unwrap_or_default().trim().chars().take(100).collect();
            _ = writeln!(text, "{file}:{line}: {source}");
            // Calls with the same remarks share them.
            let mut cases: Vec<(&Vec<String>, Vec<String>)> = Vec::new();
            for (calls, remarks) in by_calls {
                let places = calls.iter().map(|(line, column)| format!("{}:{column}", name(line, file)));
                let known = cases.iter().position(|case| case.0 == remarks).unwrap_or(cases.len());
                cases.extend((known == cases.len()).then(|| (remarks, Vec::new())));
                cases[known].1.push(Vec::from_iter(places).join(" from "));
            }
            for (remarks, calls) in &cases {
                let heading = match &calls[..] {
                    _ if cases.len() == 1 => String::new(),
                    [only] if only.is_empty() => "  on its own:\n".into(),
                    [only] => format!("  in the call at {only}:\n"),
                    _ => {
                        let more = if calls.len() > MOST_LINES_NAMED { " and more" } else { "" };
                        let named = calls
                            .iter()
                            .filter(|it| !it.is_empty())
                            .take(MOST_LINES_NAMED)
                            .map(String::as_str);
                        format!("  in the calls at {}{more}:\n", Vec::from_iter(named).join(", "))
                    }
                };
                text += &heading;
                remarks.iter().for_each(|remark| _ = writeln!(text, "    {remark}"));
            }
        }
        text
    }
}

/// A line's number, with its file unless that is `here`.
fn name((file, number): &Line, here: &str) -> String {
    if file == here { number.to_string() } else { format!("{file}:{number}") }
}
