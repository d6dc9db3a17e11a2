//! What a specialisation keeps in the cache on disk, and under which key.

use super::out::InPlace;
use super::{Options, StepOptions};
use crate::cache::Slot;
use crate::diagnostics::{Sources, Span};
use crate::pipeline::{Loadable, Target};
use crate::sema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Cached {
    pub code: Loadable,
    /// Where the entry is defined.
    pub span: Span,
}

/// `None` if this compilation does without the cache. MLIR text has no arguments.
///
/// Libraries and the number of threads are not in the key, since they play no part before the code is loaded.
pub fn slot(
    sources: &Sources,
    entry: &str,
    arguments: Option<(&[sema::Argument], &InPlace)>,
    options: &Options,
    steps: &StepOptions,
) -> Option<Slot> {
    Slot::for_inputs(|| {
        let options =
            options.for_pipeline(steps.clone()).ok().filter(|it| !steps.no_cache && !it.traces())?;
        // Debug information names the current folder.
        let folder = options.debug.then(|| std::env::current_dir().ok());
        // Whether code for a named processor can run depends on the host.
        Some((Vec::from_iter(sources.files()), entry, arguments, options, folder, Target::host()))
    })
}
