//! Run-time sizes, masks, and lists, whose lengths depend on the data.
//!
//! The generator knows every other length, and only hides some from the compiler.

use super::Generator;
use super::expr::converted;
use super::types::{Kind, Want, join};
use toyc::Element;

/// A variable with any number of rows.
#[derive(Clone)]
pub struct List {
    pub name: String,
    row: Want,
}

impl Generator {
    /// A length of 1 is never hidden, as it would not broadcast.
    fn hides(&mut self, size: usize) -> bool {
        self.has_run_time_sizes && size != 1 && self.choices.chance(70)
    }

    pub(super) fn annotation(&mut self, want: &Want, may_name: bool) -> String {
        let sizes = want.shape.iter().map(|&size| match self.hides(size) {
            true if may_name && self.choices.chance(50) => format!("?N{size}"),
            true => "?".to_owned(),
            false => size.to_string(),
        });
        let sizes = join(sizes);
        if want.rank() == 0 { want.element.to_string() } else { format!("{}<{sizes}>", want.element) }
    }

    pub(super) fn size(&mut self, size: usize) -> String {
        if !self.hides(size) {
            return size.to_string();
        }
        let alike = self.variables(|it| it.holds.shape.contains(&size));
        match self.choices.pick_any(&alike).filter(|_| !self.choices.chance(30)) {
            Some(it) => format!(
                "shape({})[{}]",
                it.text,
                it.holds.shape.iter().take_while(|&&own| own != size).count()
            ),
            None => format!("({0} ^ {size} ^ {0})", self.data(&Want::any(Element::I64, &[])).text),
        }
    }

    pub(super) fn sizes(&mut self, shape: &[usize]) -> String {
        join(shape.iter().map(|&size| self.size(size)))
    }

    /// States each length of 1, which a slice of a run-time size may have left open.
    pub(super) fn with_known_ones(&mut self, text: String, want: &Want) -> String {
        let pinned = join(want.shape.iter().map(|&size| if size == 1 { "0:1" } else { ":" }));
        if self.has_run_time_sizes && want.shape.contains(&1) { format!("{text}[{pinned}]") } else { text }
    }

    pub(super) fn may_be_bare(&self, want: &Want) -> bool {
        want.rank() == 0 || !self.has_run_time_sizes
    }

    /// A shape for a mask to go with rows of this many elements.
    fn mask_shape(&mut self, elements: usize) -> Vec<usize> {
        let first = self.size_beside(elements);
        if self.choices.chance(25) {
            vec![first, self.size_beside(elements * first.max(1))]
        } else {
            vec![first]
        }
    }

    fn mask(&mut self, shape: &[usize]) -> String {
        self.expr(&Want::any(Element::Bool, shape))
    }

    /// Some of the rows of a tensor with these leading axes.
    fn selected(&mut self, row: &Want, leading: &[usize], mask: &str) -> String {
        format!("{}[{mask}]", self.expr(&row.shaped(&[leading, &row.shape].concat())))
    }

    pub(super) fn masked_reduction(&mut self, want: &Want) -> Option<String> {
        let leading = self.mask_shape(want.count());
        let (count, mut mask) = (leading.iter().product(), self.mask(&leading));
        let has_one = leading.len() == 1 && count > 0 && self.choices.chance(50);
        if has_one {
            mask = format!("({mask} | (arange({count}) == {}))", self.choices.below(count));
        }
        let plan = self.plan(want, count, !has_one, false)?;
        let list = self.selected(&plan.operand, &leading, &mask);
        Some(converted(format!("{}({list}, axis=0)", plan.function), plan.result, want.element))
    }

    pub(super) fn masked_assignment(&mut self) {
        let target = self.assignable();
        if target.holds.rank() == 0 || !self.can_afford(target.holds.count()) {
            return self.assignment_to(&target);
        }
        let (leading, rest) = target.holds.shape.split_at(1 + self.choices.below(target.holds.rank()));
        let (row, mask) = (target.holds.shaped(rest), self.mask(leading));
        let mask =
            if self.choices.chance(50) { self.bind(&mask, Want::any(Element::Bool, leading)) } else { mask };
        let value = match self.choices.below(4) {
            0 => self.expr(&row),
            1 => self.selected(&row, leading, &mask),
            2 => format!("{}[::-1]", self.selected(&row, leading, &mask)),
            _ => format!(
                "{}[{mask}] {} {}",
                target.text,
                if row.element == Element::Bool { "^" } else { "*" },
                self.expr(&row)
            ),
        };
        let operator = self.assignment_operator(&row);
        self.line(format!("{}[{mask}] {operator} {value};", target.text));
    }

    /// Any number of rows.
    fn rows(&mut self, row: &Want) -> String {
        let leading = self.mask_shape(row.count());
        let mask = self.mask(&leading);
        self.selected(row, &leading, &mask)
    }

    /// Declares a list, or changes one.
    pub(super) fn list_statement(&mut self) {
        let lists = self.frame.lists.clone();
        let Some(List { name, row }) = self.choices.pick_any(&lists).filter(|_| !self.choices.chance(20))
        else {
            let (name, mut row) = (self.name("l"), self.want());
            row.shape.truncate(self.choices.pick(&[0, 0, 1, 2]));
            let rows = self.rows(&row);
            self.line(format!("var {name} = {rows};"));
            return self.frame.lists.push(List { name, row });
        };
        let more = if self.choices.chance(50) { self.rows(&row) } else { format!("[{}]", self.expr(&row)) };
        let form = self.choices.pick(&[
            "L = concat(L, M);",
            "L = concat(L, M);",
            "L = concat(M, L);",
            "for INDEX in 0:5 { L = concat(L, M); }",
            "for INDEX in 0:3 { if INDEX != 1 { L = concat(M, L, L[:minimum(shape(L)[0], 1)]); } else { L = L[::2]; } }",
            "for INDEX in 0:4 { L = concat(L, M); if shape(L)[0] > 2 { L = L[1:]; } }",
            "for INDEX in 0:4 { L = concat(M, L[:shape(L)[0] * 2 // 3]); }",
            "L = M;",
            "L = L[::-2];",
            "L = L[arange(shape(L)[0]) % 3 != 1];",
            "L[::2] = L[::2][::-1];",
            "L = if shape(L)[0] % 2 == 0 { L } else { M };",
        ]);
        let index = self.name("j");
        self.line(form.replace("INDEX", &index).replace('L', &name).replace('M', &more));
    }

    /// The length of a list, or its first or last rows with others to make up the number.
    pub(super) fn part_of_list(&mut self, want: &Want) -> Option<String> {
        let mut lists = self.frame.lists.clone();
        lists
            .retain(|list| want.kind == Kind::Any && (want.rank() == 0 || list.row.shape == want.shape[1..]));
        let List { name, row } = self.choices.pick_any(&lists)?;
        let Some(&count) = want.shape.first() else {
            return Some(format!("{}(shape({name})[0])", want.element));
        };
        let (list, padding) = (converted(name, row.element, want.element), self.expr(want));
        Some(match count > 0 && self.choices.chance(50) {
            true => format!("concat({padding}, {list})[-{count}:]"),
            false => format!("concat({list}, {padding})[:{count}]"),
        })
    }
}
