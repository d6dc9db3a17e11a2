//! A specialisation's typed tree, which is kept only while it is likely to be needed.

use super::Error;
use super::program::Parsed;
use super::stack::{Deep, stage};
use crate::diagnostics::Span;
use crate::pipeline::entry_signature;
use crate::runtime::Signature;
use crate::sema::{self, tree};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub type Tree = Arc<Deep<tree::Program>>;

/// All that sema needs to make a tree.
pub struct Request {
    pub program: Arc<Parsed>,
    pub entry: String,
    pub arguments: Vec<sema::Argument>,
}

impl Request {
    pub fn analyze(&self) -> Result<Tree, Error> {
        self.analyze_for(sema::Results::Returned)
    }

    fn analyze_for(&self, results: sema::Results) -> Result<Tree, Error> {
        let Parsed { module, sources, .. } = &*self.program;
        stage(module.depth(), || {
            let tree = sema::analyze(module, &self.entry, &self.arguments, results);
            tree.map(shared).map_err(|errors| Error::compile(sources, &errors))
        })
    }
}

/// No stage recurses deeper than the tree has nodes, even one that follows its calls.
pub fn shared(tree: tree::Program) -> Tree {
    let depth = tree.nodes().len();
    Arc::new(Deep::new(tree, depth))
}

pub struct Analysis {
    pub signature: Signature,
    /// Where the entry is defined.
    pub span: Span,
    /// The REPL's statements have none, so their trees stay.
    request: Option<Request>,
    tree: Mutex<Option<Tree>>,
}

impl Analysis {
    pub fn new(tree: Tree, request: Option<Request>) -> Self {
        let (signature, span) = (entry_signature(&tree), tree.functions[tree.entry.0].span);
        Self { signature, span, request, tree: Mutex::new(Some(tree)) }
    }

    /// For a request that an earlier process has analysed.
    pub fn recalled(signature: Signature, span: Span, request: Request) -> Self {
        Self { signature, span, request: Some(request), tree: Mutex::default() }
    }

    pub fn tree(&self) -> Result<Tree, Error> {
        let mut kept = self.kept();
        let tree = match &*kept {
            Some(tree) => tree.clone(),
            None => self.request.as_ref().expect("a tree stays unless it can be made again").analyze()?,
        };
        Ok(kept.insert(tree).clone())
    }

    /// The back end has an executable print its results, but only sema knows how to print the extended types.
    pub fn tree_for_executable(&self) -> Result<Tree, Error> {
        let Signature { parameters, results, .. } = &self.signature;
        match &self.request {
            Some(request) if parameters.is_empty() && results.iter().any(|ty| ty.holds_extended()) => {
                request.analyze_for(sema::Results::Printed)
            }
            _ => self.tree(),
        }
    }

    pub fn release_tree(&self) {
        if self.request.is_some() {
            *self.kept() = None;
        }
    }

    fn kept(&self) -> MutexGuard<'_, Option<Tree>> {
        self.tree.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
