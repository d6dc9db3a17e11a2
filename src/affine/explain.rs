//! The record of the passes' decisions, which `--explain` shows line by line.

use super::Origins;
use crate::diagnostics::Sources;
use crate::ir::Location;
use crate::loops::Notes;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

/// A list of fused lines is cut after this many.
const MOST_LINES_NAMED: usize = 12;

/// The remarks on each line of each file.
#[derive(Clone, Debug, Default)]
pub struct Explanation(BTreeMap<(String, u32), Vec<String>>);

impl Explanation {
    pub fn add(&mut self, notes: Notes, origins: &Origins) {
        let line_of = |site| origins.location(site).place().map(|place| (place.file.to_owned(), place.line));
        for (group, relation) in notes.groups.into_inner() {
            let lines: BTreeSet<_> = group.into_iter().filter_map(line_of).collect();
            for line in &lines {
                let name = |other| name(other, &line.0);
                let others: Vec<_> =
                    lines.iter().filter(|&other| other != line).take(MOST_LINES_NAMED).map(name).collect();
                let more = if lines.len() > MOST_LINES_NAMED + 1 { " and more" } else { "" };
                match others.len() {
                    0 => {}
                    1 => self.remark(line.clone(), format!("{relation} line {}", others[0])),
                    _ => self.remark(line.clone(), format!("{relation} lines {}{more}", others.join(", "))),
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
            self.remark(line, remark.replace("{line}", &cause));
        }
    }

    pub fn add_at(&mut self, location: Location, remark: String) {
        if let Some(place) = location.place() {
            self.remark((place.file.to_owned(), place.line), remark);
        }
    }

    fn remark(&mut self, line: (String, u32), remark: String) {
        let remarks = self.0.entry(line).or_default();
        if !remarks.contains(&remark) {
            remarks.push(remark);
        }
    }

    pub fn render(&self, sources: &Sources) -> String {
        let mut text = String::new();
        for ((file, line), remarks) in &self.0 {
            let source: String =
                sources.line_text(file, *line).unwrap_or_default().trim().chars().take(100).collect();
            _ = writeln!(text, "{file}:{line}: {source}");
            remarks.iter().for_each(|remark| _ = writeln!(text, "    {remark}"));
        }
        text
    }
}

/// A line's number, with its file unless that is `here`.
fn name((file, number): &(String, u32), here: &str) -> String {
    if file == here { number.to_string() } else { format!("{file}:{number}") }
}
