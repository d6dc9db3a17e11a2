//! Makes a failing program smaller by pruning the tree of choices that it came from.

use super::choices::{Choices, Node};
use super::generator::{Program, Scale, generate};
use std::collections::{HashSet, VecDeque};

/// Calls `still_fails` at most `attempts` times.
pub fn shrink(seed: u64, scale: Scale, attempts: usize, still_fails: impl Fn(&Program) -> bool) -> Program {
    let (mut best, mut tree) = generate(Choices::random(seed), scale);
    let mut tried = HashSet::new();
    loop {
        let size_before = best.size();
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
                        && tried.insert(program.source.clone());
                    (is_new && still_fails(&program)).then_some((program, made))
                });
                let Some(smaller) = smaller else { break };
                (best, tree) = smaller;
            }
            let children = node_at(&mut tree, &path).map_or(0, |node| node.children.len());
            paths.extend((0..children).map(|child| [&path[..], &[child]].concat()));
        }
        if best.size() == size_before {
            return best;
        }
    }
}

fn node_at<'a>(root: &'a mut Node, path: &[usize]) -> Option<&'a mut Node> {
    path.iter().try_fold(root, |node, &child| node.children.get_mut(child))
}

/// What could stand in a node's place, the boldest first.
fn simpler(node: &Node) -> Vec<Node> {
    let edited = |edit: &dyn Fn(&mut Node)| {
        let mut copy = node.clone();
        edit(&mut copy);
        copy
    };
    let mut candidates = vec![Node::default()];
    candidates.extend(
        (0..node.children.len()).rev().map(|child| edited(&|copy| drop(copy.children.remove(child)))),
    );
    candidates.extend(node.children.iter().flat_map(|child| child.children.iter().chain([child])).cloned());
    for (position, &choice) in node.choices.iter().enumerate().filter(|(_, choice)| **choice > 0) {
        candidates.extend([0, choice / 2].map(|lower| edited(&|copy| copy.choices[position] = lower)));
    }
    candidates
}
