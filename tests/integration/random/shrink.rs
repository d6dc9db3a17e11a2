//! Makes a failing program smaller by pruning the tree of choices that it came from.

use super::{Choices, Node, Scale};
use std::collections::{HashSet, VecDeque};

pub trait Shrinkable {
    fn source(&self) -> &str;

    /// How many elements its arguments have.
    fn elements(&self) -> usize;

    fn size(&self) -> (usize, usize) {
        (self.source().len(), self.elements())
    }
}

/// Calls `still_fails` at most `attempts` times.
pub fn shrink<P: Shrinkable>(
    seed: u64,
    scale: Scale,
    generate: fn(Choices, Scale) -> (P, Node),
    attempts: usize,
    still_fails: impl Fn(&P) -> bool,
) -> P {
    let (mut best, mut tree) = generate(Choices::random(seed), scale);
    let mut tried = HashSet::new();
    // Changing choices is a last resort, since most changes give quite another program.
    for simpler in [pruned, pruned, pruned, lowered, pruned, lowered, pruned] {
        // Outer nodes come first, since pruning them gains most.
        let mut paths = VecDeque::from([Vec::new()]);
        while let Some(path) = paths.pop_front() {
            while let Some(node) = node_at(&mut tree, &path) {
                let smaller = simpler(&node.clone()).into_iter().find_map(|replacement| {
                    let mut script = tree.clone();
                    *node_at(&mut script, &path)? = replacement;
                    let (program, made) = generate(Choices::replay(script), scale);
                    let is_new = program.size() < best.size()
                        && tried.len() < attempts
                        && tried.insert(program.source().to_owned());
                    (is_new && still_fails(&program)).then_some((program, made))
                });
                let Some(smaller) = smaller else { break };
                (best, tree) = smaller;
            }
            let children = node_at(&mut tree, &path).map_or(0, |node| node.children.len());
            paths.extend((0..children).map(|child| [&path[..], &[child]].concat()));
        }
    }
    best
}

fn node_at<'a>(root: &'a mut Node, path: &[usize]) -> Option<&'a mut Node> {
    path.iter().try_fold(root, |node, &child| node.children.get_mut(child))
}

/// The node without one of its children, or a part of it in its place.
fn pruned(node: &Node) -> Vec<Node> {
    let without = |child| {
        let mut copy = node.clone();
        copy.children.remove(child);
        copy
    };
    let parts = node.children.iter().flat_map(|child| child.children.iter().take(1).chain([child]));
    let parts = parts.take(4).cloned();
    [Node::default()].into_iter().chain((0..node.children.len()).rev().map(without)).chain(parts).collect()
}

/// The node with one of its choices made simpler.
fn lowered(node: &Node) -> Vec<Node> {
    let with = |position: usize, choice| {
        let mut copy = node.clone();
        copy.choices[position] = choice;
        copy
    };
    let choices = node.choices.iter().enumerate().filter(|(_, choice)| **choice > 0);
    choices.flat_map(|(position, choice)| [with(position, 0), with(position, choice / 2)]).collect()
}
