//! Compares the results of two runs, bit by bit.

use super::generator::{Function, Layout};

/// The first element whose bits differ. All NaNs count as one.
pub fn difference(function: &Function, found: &[Vec<u8>], wanted: &[Vec<u8>]) -> Option<String> {
    function.results().enumerate().find_map(|(position, layout)| {
        let element = differing_element(&layout, &found[position], &wanted[position])?;
        Some(format!("result {position}, a {layout}: {element}"))
    })
}

fn differing_element(layout: &Layout, found: &[u8], wanted: &[u8]) -> Option<String> {
    let size = layout.element.bits() / 8;
    let pairs = found.chunks(size).zip(wanted.chunks(size)).enumerate();
    pairs.filter(|(_, (found, wanted))| found != wanted).find_map(|(position, (found, wanted))| {
        let [found, wanted] = [found, wanted].map(|bytes| layout.element.show(bytes));
        (found != wanted).then(|| format!("element {position} is {found}, not {wanted}"))
    })
}
