//! Comparing and describing types of which only a part may be known.

use crate::dialect;
use crate::ir::Type;

/// The outcome of a check. The caller gives its message a place.
pub type Check<T = ()> = Result<T, String>;

/// Whether every tensor in the type has a rank.
pub fn is_ranked(ty: Type) -> bool {
    match ty.toy_struct_fields() {
        Some(fields) => fields.into_iter().all(is_ranked),
        None => !ty.is_tensor() || ty.shape().is_some(),
    }
}

/// Whether an inferred type is one that the stated type allows.
pub fn agrees(inferred: Type, stated: Type) -> bool {
    if inferred == stated {
        return true;
    }
    if let (Some(inferred), Some(stated)) = (inferred.toy_var_content(), stated.toy_var_content()) {
        return agrees(inferred, stated);
    }
    if let (Some(inferred), Some(stated)) = (inferred.toy_struct_fields(), stated.toy_struct_fields()) {
        return inferred.len() == stated.len() && inferred.into_iter().zip(stated).all(|(a, b)| agrees(a, b));
    }
    let shapes_agree = match (inferred.shape(), stated.shape()) {
        (Some(a), Some(b)) => a.len() == b.len() && a.into_iter().zip(b).all(|(a, b)| a.unify(b).is_some()),
        _ => true,
    };
    inferred.is_tensor()
        && stated.is_tensor()
        && inferred.element_type() == stated.element_type()
        && shapes_agree
}

/// Toy's notation for a ranked tensor, and MLIR's for anything else.
pub fn describe(ty: Type) -> String {
    match dialect::tensor_type(ty) {
        Some(tensor) if ty.is_tensor() => tensor.to_string(),
        _ => ty.to_string(),
    }
}

pub fn describe_all(types: &[Type], separator: &str) -> String {
    const SHOWN: usize = 8;
    let shown = types.iter().take(SHOWN).map(|&ty| describe(ty));
    shown.chain((types.len() > SHOWN).then(|| "…".to_owned())).collect::<Vec<_>>().join(separator)
}
