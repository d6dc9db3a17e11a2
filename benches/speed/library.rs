//! The same function through the JIT and from a shared library.

use crate::table::Table;
use crate::toy;
use criterion::Criterion;
use libloading::{Library, Symbol};
use ndarray::Array2;
use toyc::Output;

type Entry = unsafe extern "C" fn(*const f32, *const f32, *mut f32) -> i32;

pub fn run(criterion: &mut Criterion) -> Table {
    let mut table = Table::new("library", &["JIT", "shared library"]);
    let scratch = tempfile::tempdir().unwrap();
    for (name, size) in [("transpose_mul", 1000), ("product", 100), ("product", 1000)] {
        let [a, b] = &toy::matrices_f32(size, size);
        let function = toy::function(name);
        let path = scratch.path().join(format!("lib{name}{size}.so"));
        let specialization = function.specialize(&[a.into(), b.into()]).unwrap();
        std::fs::write(&path, specialization.emit(Output::SharedLibrary).unwrap()).unwrap();
        // SAFETY: toyc's libraries can be loaded into any process.
        let library = unsafe { Library::new(&path) }.unwrap();
        // SAFETY: this is the C interface of a function from two `f32` tensors to one.
        let entry: Symbol<Entry> = unsafe { library.get(format!("toy_{name}")) }.unwrap();

        table
            .row(criterion, format!("{name} {size}x{size} f32"))
            .race("JIT", || toy::call::<f32>(&function, &[a.into(), b.into()]))
            .race("shared library", || {
                let mut out = Array2::<f32>::uninit((size, size));
                // SAFETY: the arrays are distinct, row-major, and of the shape that was compiled for.
                assert_eq!(unsafe { entry(a.as_ptr(), b.as_ptr(), out.as_mut_ptr().cast()) }, 0);
                // SAFETY: a call that succeeds writes every element.
                unsafe { out.assume_init() }
            });
    }
    table
}
