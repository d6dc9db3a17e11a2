//! Flattens calls. One is inlined unless it has no derivative, or its callee is recursive or has its own rule.

use super::super::algebra::{as_variable, assemble};
use super::super::callees::Kind;
use super::{Flattener, LeafId, may_vary};
use crate::model::Type;
use crate::sema::Checked;
use crate::sema::tree::{Call, Callee, Expr, Function, FunctionId, Statement, StatementKind, VariableId};

/// For a result, the leaves that it is assigned to at once.
type Destination = Option<Vec<LeafId>>;

impl Flattener<'_, '_, '_> {
    /// Inlines a function of any kind. It takes and gives an atom for each leaf.
    pub fn inline_whole(mut self, id: FunctionId, atoms: Vec<Expr>) -> Checked<Vec<Expr>> {
        let function = self.writer.analyzer.body(id, self.writer.is_last && self.varied.is_empty())?;
        let mut atoms = atoms.into_iter();
        let own = |ty: &Type| self.new_leaves(atoms.by_ref().take(ty.leaves().len()).collect());
        let arguments = function.parameter_types().iter().map(own).collect();
        let results = self.inline(&function, arguments, &[])?.concat();
        Ok(results.into_iter().map(|leaf| self.snapshot(leaf)).collect())
    }

    pub(super) fn call_statement(
        &mut self,
        variables: Vec<VariableId>,
        call: Call,
        rest: &[Statement],
    ) -> Checked<()> {
        let destination = |(position, &variable): (usize, &VariableId)| match &rest.get(position)?.kind {
            StatementKind::Assign { target, value, combine: None }
                if as_variable(value) == Some(variable) && value.ty == target.ty =>
            {
                Some(Some(self.path(target)?.to_vec()))
            }
            _ => None,
        };
        let destinations = variables.iter().enumerate().map(destination).collect::<Option<Vec<_>>>();
        let results = match call.callee {
            Callee::Function(id) => self.writer.analyzer.functions.body(id).results.clone(),
            Callee::Extern(_) => Vec::new(),
        };
        let leaves = self.call(call, &results, &destinations.unwrap_or_default())?;
        self.names.extend(variables.into_iter().zip(leaves));
        Ok(())
    }

    /// Gives the leaves of each result.
    pub(super) fn call(
        &mut self,
        mut call: Call,
        results: &[Type],
        destinations: &[Destination],
    ) -> Checked<Vec<Vec<LeafId>>> {
        let kind = self.writer.kind_of(&call);
        let is_varied = results.iter().any(may_vary)
            && !matches!(kind, Kind::Constant)
            && call.arguments.iter().any(|argument| self.is_varied(argument));
        if let (Kind::Plain(id), true) = (kind, is_varied) {
            let function = self.writer.analyzer.body(id, false)?;
            let (arguments, in_place) = self.arguments(&function, call.arguments, destinations)?;
            return self.deeper(|this| this.inline(&function, arguments, &in_place));
        }
        for argument in &mut call.arguments {
            match is_varied {
                true => {
                    *argument =
                        assemble(&argument.ty, &mut self.values(argument.clone())?.into_iter(), argument.span)
                }
                false => self.rename(argument),
            }
        }
        let results = self.writer.call(call, results);
        results.iter().flatten().filter(|_| is_varied).for_each(|atom| self.note_varied(atom));
        Ok(results.into_iter().map(|atoms| self.new_leaves(atoms)).collect())
    }

    /// The parameters' leaves, and which results are updated in place.
    ///
    /// In `a = mark(a, i)`, the parameter is `a` itself. A loop then saves the elements that change, and not the array.
    fn arguments(
        &mut self,
        callee: &Function,
        arguments: Vec<Expr>,
        destinations: &[Destination],
    ) -> Checked<(Vec<Vec<LeafId>>, Vec<bool>)> {
        let mut given =
            arguments.into_iter().map(|argument| self.borrowed(argument)).collect::<Checked<Vec<_>>>()?;
        let (all, returned) = (given.concat(), returned(callee));
        let mut in_place = vec![false; returned.len()];
        for (leaves, &parameter) in given.iter_mut().zip(&callee.parameters) {
            let is_unshared =
                || leaves.iter().all(|leaf| all.iter().filter(|&other| other == leaf).count() == 1);
            let comes_back = |(value, destination): (&Expr, &Destination)| {
                as_variable(value) == Some(parameter) && destination.as_ref() == Some(leaves)
            };
            match returned.iter().zip(destinations).position(comes_back) {
                Some(result) if is_unshared() => in_place[result] = true,
                _ if callee.variables[parameter.0].assigned => {
                    let atoms = leaves.iter().map(|&leaf| self.snapshot(leaf)).collect();
                    *leaves = self.new_leaves(atoms);
                }
                _ => {}
            }
        }
        Ok((given, in_place))
    }

    fn inline(
        &mut self,
        callee: &Function,
        arguments: Vec<Vec<LeafId>>,
        in_place: &[bool],
    ) -> Checked<Vec<Vec<LeafId>>> {
        let outer =
            std::mem::replace(&mut self.names, callee.parameters.iter().copied().zip(arguments).collect());
        self.block(callee.body[..callee.body.len() - 1].to_vec())?;
        let result = |(position, value): (usize, &Expr)| match in_place.get(position) {
            Some(true) => self.borrowed(value.clone()),
            _ => self.values(value.clone()).map(|atoms| self.new_leaves(atoms)),
        };
        let results = returned(callee).iter().enumerate().map(result).collect();
        self.names = outer;
        results
    }
}

fn returned(function: &Function) -> &[Expr] {
    match function.body.last().map(|statement| &statement.kind) {
        Some(StatementKind::Return(values)) => values,
        _ => unreachable!("its jumps have been structured"),
    }
}
