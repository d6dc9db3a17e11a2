//! The tree of decisions from which a program is made.
//!
//! Any tree gives a valid program, and a missing or zero choice is the simplest one, so a program is
//! shrunk by pruning its tree.

/// The decisions behind one expression, statement or block.
#[derive(Clone, Default)]
pub struct Node {
    pub choices: Vec<usize>,
    pub children: Vec<Node>,
}

pub struct Choices {
    /// Without one, choices come from the script.
    rng: Option<fastrand::Rng>,
    script: Node,
    /// What has been decided in the current node.
    pub made: Node,
}

/// The node that [`Choices::enter`] left.
pub struct Parent {
    script: Node,
    made: Node,
}

impl Choices {
    pub fn random(seed: u64) -> Self {
        Self { rng: Some(fastrand::Rng::with_seed(seed)), ..Self::replay(Node::default()) }
    }

    pub fn replay(script: Node) -> Self {
        Self { rng: None, script, made: Node::default() }
    }

    pub fn enter(&mut self) -> Parent {
        let child =
            self.script.children.get_mut(self.made.children.len()).map(std::mem::take).unwrap_or_default();
        Parent { script: std::mem::replace(&mut self.script, child), made: std::mem::take(&mut self.made) }
    }

    pub fn leave(&mut self, parent: Parent) {
        let child = std::mem::replace(&mut self.made, parent.made);
        self.made.children.push(child);
        self.script = parent.script;
    }

    /// Whether a list gets a further child. At random, it has a first one, and each next by chance.
    pub fn list_goes_on(&mut self, percent: usize) -> bool {
        match &mut self.rng {
            Some(rng) => self.made.children.is_empty() || rng.usize(..100) < percent,
            None => self.made.children.len() < self.script.children.len(),
        }
    }

    pub fn below(&mut self, limit: usize) -> usize {
        let choice = match &mut self.rng {
            Some(rng) => rng.usize(..limit),
            None => self.script.choices.get(self.made.choices.len()).map_or(0, |choice| choice % limit),
        };
        self.made.choices.push(choice);
        choice
    }

    /// True so many times in a hundred.
    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) >= 100 - percent
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    pub fn pick_any<T: Clone>(&mut self, options: &[T]) -> Option<T> {
        (!options.is_empty()).then(|| self.pick(options))
    }

    pub fn weighted<T: Copy>(&mut self, options: &[(usize, T)]) -> T {
        let tickets: Vec<_> = options.iter().flat_map(|&(weight, option)| vec![option; weight]).collect();
        self.pick(&tickets)
    }

    pub fn permutation(&mut self, length: usize) -> Vec<usize> {
        let mut left: Vec<_> = (0..length).collect();
        (0..length).map(|taken| left.remove(self.below(length - taken))).collect()
    }
}
