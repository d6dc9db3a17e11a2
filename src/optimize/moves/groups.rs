//! The groups of buffers that are to share their memory.

use super::clashes::Clash;
use super::flow::Flow;
use crate::loops::{Buffer, BufferInfo, Map, Plan, Set, Statement};

pub struct Groups<'f> {
    flow: &'f Flow<'f>,
    groups: Vec<Group>,
    numbers: Map<Buffer, usize>,
}

#[derive(Default)]
struct Group {
    members: Vec<Buffer>,
    clashes: Vec<Clash>,
    /// The parameter or result whose memory it lies in.
    home: Option<Buffer>,
    /// Whether a debugger shows one of the members as a variable.
    is_shown: bool,
    /// How deep the block is that gives a member's memory away or takes it over. That block must own all of it.
    handed_at: Option<usize>,
    /// How deep the outermost member is declared. A parameter or a result is at 0.
    level: usize,
}

impl<'f> Groups<'f> {
    /// Starts with each buffer on its own.
    pub fn new(flow: &'f Flow, clashes: &[Clash], open: &[Vec<Buffer>]) -> Self {
        let mut groups = Self { flow, groups: Vec::new(), numbers: Map::default() };
        for &clash in clashes {
            groups.of(clash.written).clashes.push(clash);
            groups.of(clash.needed).clashes.push(clash);
        }
        for list in open {
            list.iter().for_each(|&buffer| groups.of(buffer).home = Some(list[0]));
        }
        for step in &flow.steps {
            if let Some((Statement::Name { buffer, .. }, _)) = step.statement {
                groups.of(*buffer).is_shown = true;
            }
            if let Some(group) =
                step.statement.and_then(|(statement, _)| statement.handed()).map(|it| groups.of(it))
            {
                group.handed_at = Some(group.level);
            }
        }
        groups
    }

    fn number(&mut self, buffer: Buffer) -> usize {
        *self.numbers.entry(buffer).or_insert_with(|| {
            self.groups.push(Group {
                members: vec![buffer],
                level: self.flow.levels.get(&buffer).copied().unwrap_or(0),
                ..Group::default()
            });
            self.groups.len() - 1
        })
    }

    fn of(&mut self, buffer: Buffer) -> &mut Group {
        let number = self.number(buffer);
        &mut self.groups[number]
    }

    pub fn try_join(&mut self, a: Buffer, b: Buffer) {
        let mut pair = [self.number(a), self.number(b)];
        pair.sort_by_key(|&number| self.groups[number].members.len() + self.groups[number].clashes.len());
        if pair[0] == pair[1] || !self.may_join(pair) {
            return;
        }
        let (small, large) = (std::mem::take(&mut self.groups[pair[0]]), &mut self.groups[pair[1]]);
        self.numbers.extend(small.members.iter().map(|&member| (member, pair[1])));
        large.members.extend(small.members);
        large.clashes.extend(small.clashes);
        large.home = large.home.or(small.home);
        large.is_shown |= small.is_shown;
        large.handed_at = large.handed_at.or(small.handed_at);
        large.level = large.level.min(small.level);
    }

    fn may_join(&self, pair: [usize; 2]) -> bool {
        let [small, large] = pair.map(|number| &self.groups[number]);
        let is_inside = |buffer| self.numbers.get(&buffer).is_some_and(|number| pair.contains(number));
        // A copy from one member to another would change nothing.
        let is_fatal = |clash: &Clash| {
            is_inside(clash.written)
                && is_inside(clash.needed)
                && !self.flow.steps[clash.step].copy.is_some_and(|copy| is_inside(copy.source))
        };
        small.home.zip(large.home).is_none_or(|(a, b)| a == b)
            && !(small.is_shown && large.is_shown)
            && [small, large]
                .iter()
                .all(|it| it.handed_at.is_none_or(|level| level == small.level.min(large.level)))
            && !small.clashes.iter().any(is_fatal)
    }

    /// The buffer that takes the place of each member of a group, and the locals that declare those.
    pub fn names(&self, plan: &Plan) -> (Map<Buffer, Buffer>, Set<Buffer>) {
        let (mut names, mut declared) = (Map::default(), Set::default());
        for Group { members, .. } in self.groups.iter().filter(|group| group.members.len() > 1) {
            // Copies joined the members, so the block of the outermost holds all the others.
            let level = |member: &Buffer| (self.flow.levels.get(member).copied(), *member);
            let mut name = members.iter().copied().min_by_key(level).expect("a group has members");
            if self.flow.levels.contains_key(&name) {
                declared.insert(name);
                if plan.buffer(name).values.is_some() {
                    name = plan.add_buffer(BufferInfo { values: None, ..plan.buffer(name).clone() });
                }
            }
            names.extend(members.iter().map(|&member| (member, name)));
        }
        (names, declared)
    }
}
