//! Which ways control can leave a statement.

use super::tree::{Statement, StatementKind};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Default)]
pub struct Ways {
    pub falls_through: bool,
    pub continues: bool,
    /// Out of the loop around the statement.
    pub breaks: bool,
    pub returns: bool,
}

impl Ways {
    const STRAIGHT: Self = Self { falls_through: true, continues: false, breaks: false, returns: false };

    pub fn may_jump(self) -> bool {
        self.continues || self.leaves_loop()
    }

    pub fn leaves_loop(self) -> bool {
        self.breaks || self.returns
    }

    fn or(self, other: Self) -> Self {
        Self {
            falls_through: self.falls_through || other.falls_through,
            continues: self.continues || other.continues,
            breaks: self.breaks || other.breaks,
            returns: self.returns || other.returns,
        }
    }
}

/// Remembers its answers, so that nested blocks are examined once.
#[derive(Default)]
pub struct Jumps(FxHashMap<*const Statement, Ways>);

impl Jumps {
    pub fn of_block(&mut self, block: &[Statement]) -> Ways {
        block.iter().fold(Ways::STRAIGHT, |before, statement| {
            let ways = self.of(statement);
            Ways { falls_through: before.falls_through && ways.falls_through, ..before.or(ways) }
        })
    }

    pub fn of(&mut self, statement: &Statement) -> Ways {
        let key = std::ptr::from_ref(statement);
        if let Some(&ways) = self.0.get(&key) {
            return ways;
        }
        let ways = match &statement.kind {
            StatementKind::Continue => Ways { continues: true, ..Ways::default() },
            StatementKind::Break => Ways { breaks: true, ..Ways::default() },
            StatementKind::Return(_) => Ways { returns: true, ..Ways::default() },
            StatementKind::If(_, when_true, when_false) => {
                self.of_block(when_true).or(self.of_block(when_false))
            }
            StatementKind::While(_, body) | StatementKind::For { body, .. } => {
                Ways { returns: self.of_block(body).returns, ..Ways::STRAIGHT }
            }
            _ => Ways::STRAIGHT,
        };
        self.0.insert(key, ways);
        ways
    }
}
