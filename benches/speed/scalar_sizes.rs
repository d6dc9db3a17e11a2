// Included by both sides of the scalar races, which compile these sizes in.
const LIMIT: usize = 2_000_000;
const UNKNOWNS: usize = 1000;
