use crate::loops::{Function, Plan};
pub fn vectorise_filters(_: &Plan, _: &mut Function) {}
