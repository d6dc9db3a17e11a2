//! Arguments from files and results into them.

use crate::workshop::{Workshop, outcome, succeed};
use half::{bf16, f16};
use npyz::npz::NpzArchive;
use npyz::zip::{CompressionMethod, ZipWriter, write::FileOptions};
use safetensors::SafeTensors;
use safetensors::tensor::{Dtype, TensorView};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};

const IDENTITY: (&str, &str) = ("same.toy", "def main(x) { return x; }");

/// A `.npy` file of the given format version, written without the library that toyc reads with.
fn npy_file(version: u8, descr: &str, fortran_order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran_order}, 'shape': {shape}, }}\n");
    let length = (header.len() as u32).to_le_bytes();
    let length = if version == 1 { &length[..2] } else { &length };
    [b"\x93NUMPY", &[version, 0][..], length, header.as_bytes(), data].concat()
}

fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    npy_file(1, descr, "False", shape, data)
}

fn write_npz(workshop: &Workshop, name: &str, members: &[(&str, Vec<u8>)]) {
    let mut zip = ZipWriter::new(File::create(workshop.path(name)).unwrap());
    for (key, bytes) in members {
        let options = FileOptions::default().compression_method(CompressionMethod::Deflated);
        zip.start_file(format!("{key}.npy"), options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap();
}

fn safetensors_file(tensors: &[(&str, Dtype, &[u8])]) -> Vec<u8> {
    let views =
        tensors.iter().map(|&(key, dtype, data)| (key, TensorView::new(dtype, vec![1], data).unwrap()));
    safetensors::serialize(views, None).unwrap()
}

#[test]
fn every_element_type_survives_a_round_trip() {
    let workshop = Workshop::with(&[IDENTITY]);
    for descr in ["|b1", "|u1", "|i1", "<i2", "<i4", "<i8", "<f4", "<f8", "<u2", "<u4", "<u8", "<c8", "<c16"]
    {
        let data: Vec<u8> = (0..6 * descr[2..].parse::<u8>().unwrap()).map(|byte| byte % 2).collect();
        fs::write(workshop.path("x.npy"), npy(descr, "(2, 3)", &data)).unwrap();
        workshop.run("toyc same.toy --arg x=x.npy --out y.npy");
        let written = fs::read(workshop.path("y.npy")).unwrap();
        let file = npyz::NpyFile::new(&written[..]).unwrap();
        assert_eq!((file.dtype().descr(), file.shape()), (format!("'{descr}'"), &[2, 3][..]));
        assert_eq!(file.into_inner(), data);
    }
}

#[test]
fn npy_files_read_the_same_however_they_are_laid_out() {
    let workshop = Workshop::with(&[IDENTITY]);
    for (file, printed) in [
        (npy_file(2, "|u1", "True", "(2, 3)", &[1, 4, 2, 5, 3, 6]), "1 2 3 \n4 5 6 \n\n"),
        (npy_file(3, ">i2", "False", "(2,)", &[1, 0, 255, 254]), "256 -2 \n"),
        (npy(">f8", "()", &1.5f64.to_be_bytes()), "1.500000\n"),
        (npy("<f4", "(0, 3)", &[]), "\n"),
    ] {
        fs::write(workshop.path("x.npy"), file).unwrap();
        assert_eq!(workshop.run("toyc same.toy --arg x=x.npy"), printed);
    }
}

#[test]
fn a_bad_file_is_refused_by_name() {
    let workshop = Workshop::with(&[IDENTITY]);
    let tensors = safetensors_file(&[("k", Dtype::F8_E5M2, &[0])]);
    for (argument, file, cause) in [
        ("x.npy", npy("<f8", "(3,)", &[0; 20]), "truncated"),
        ("x.npy", npy("<f8", "(1,)", &[0; 9]), "longer than"),
        ("x.npy", npy("<f8", "(1,)", &[])[..20].to_vec(), "truncated"),
        ("x.npy", npy("<f8", "(1000000000000,)", &[0; 8]), "truncated"),
        ("x.npy", npy("<f8", "(4294967296, 4294967296)", &[]), "too large"),
        ("x.npy", npy("<c32", "()", &[0; 32]), "complex256"),
        ("x.npy", npy("<f16", "()", &[0; 16]), "float128"),
        ("x.npy", npy("<M8[s]", "()", &[0; 8]), "'<M8[s]'"),
        ("x.npy", b"1,2,3\n4,5,6\n".to_vec(), "expected a .npy header"),
        ("x.npy", npy("<f8", &format!("{}1,{}", "(".repeat(99), ")".repeat(99)), &[]), "records"),
        ("x.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "the limit is"),
        ("x.npy", Vec::new(), "truncated"),
        ("x.npz:k", b"PK\x03\x04".to_vec(), "truncated"),
        ("x.safetensors:k", tensors[..tensors.len() - 1].to_vec(), "truncated"),
        ("x.safetensors:k", vec![255; 40], "truncated"),
        ("x.safetensors:k", tensors.clone(), "F8_E5M2"),
        ("x.safetensors:j", tensors.clone(), "no key 'j'; its keys are k"),
    ] {
        let name = argument.split(':').next().unwrap();
        fs::write(workshop.path(name), file).unwrap();
        let said = workshop.refusal(&format!("toyc same.toy --arg x={argument}"));
        assert!(said.contains(name) && said.contains(cause), "{said}");
    }
}

#[test]
fn a_file_of_the_wrong_type_is_named_beside_the_right_one() {
    let workshop = Workshop::with(&[("a.toy", "def main(x: f32<3>) { return x; }")]);
    fs::write(workshop.path("x.npy"), npy("|u1", "(2,)", &[1, 2])).unwrap();
    let said = workshop.refusal("toyc a.toy --arg x=x.npy");
    assert!(said.contains("must be f32<3>") && said.contains("x.npy gives x: u8<2>"), "{said}");
}

#[test]
fn paths_and_keys_may_hold_colons_and_spaces() {
    let workshop = Workshop::with(&[IDENTITY]);
    write_npz(
        &workshop,
        "12:00 \u{e9}.npz",
        &[("a:0", npy("|u1", "()", &[7])), ("b", npy("|u1", "()", &[8]))],
    );
    let mut command = workshop.command("toyc same.toy --arg");
    assert_eq!(succeed(command.arg("x=12:00 \u{e9}.npz:a:0")), "7\n");
}

#[test]
fn a_whole_file_fills_a_struct() {
    let source = "struct Layer { var w: f32<1> = \"dense.weight\"; }
                  struct Model { Layer layers[2] = \"encoder.layer\"; var shift; }
                  def main(Model m) { for layer in m.layers { print(layer.w); } println(m.shift); }
                  def one(Layer layer) { print(layer.w); }
                  def loose(m) { print(m.shift); }";
    let workshop = Workshop::with(&[("a.toy", source)]);
    let (first, second) = ("encoder.layer.0.dense.weight", "encoder.layer.1.dense.weight");
    let half = f16::from_f32(0.5).to_le_bytes();
    let file = safetensors_file(&[
        (first, Dtype::F16, &half),
        (second, Dtype::BF16, &bf16::from_f32(-2.0).to_le_bytes()),
        ("shift", Dtype::I8, &[3]),
        ("ignored", Dtype::U16, &[0, 0]),
    ]);
    fs::write(workshop.path("m.safetensors"), file).unwrap();
    assert_eq!(workshop.run("toyc a.toy --arg m=m.safetensors"), "0.500000 -2.000000 3 \n");
    assert_eq!(
        workshop.run("toyc a.toy --entry one --arg layer=m.safetensors:encoder.layer.1"),
        "-2.000000 "
    );

    write_npz(&workshop, "m.npz", &[(first, npy("<f2", "(1,)", &half)), ("shift", npy("|u1", "()", &[4]))]);
    assert!(workshop.refusal("toyc a.toy --arg m=m.npz").contains(&format!("m.npz has no key '{second}'")));
    assert_eq!(workshop.run("toyc a.toy --entry loose --arg m=m.npz"), "4 ");
}

#[test]
fn archives_key_results_by_position_or_by_field() {
    let source = "struct Inner { var c; } struct Outer { var a; Inner b; }
                  def main() { return 1, arange(2); }
                  def record() { Outer o = {1, {i16(2)}}; return o; }";
    let workshop = Workshop::with(&[("a.toy", source)]);
    for (entry, keys) in [("main", ["arr_0", "arr_1"]), ("record", ["a", "b.c"])] {
        workshop.run(&format!("toyc a.toy --entry {entry} --out y.npz"));
        let archive = NpzArchive::open(workshop.path("y.npz")).unwrap();
        let mut names: Vec<_> = archive.array_names().collect();
        names.sort();
        assert_eq!(names, keys);
    }
    workshop.run("toyc a.toy --entry record --out y.safetensors");
    let file = fs::read(workshop.path("y.safetensors")).unwrap();
    assert_eq!(SafeTensors::deserialize(&file).unwrap().tensor("b.c").unwrap().data(), [2, 0]);
}

#[test]
fn an_existing_output_survives_any_failure() {
    let source = "def main(ok: bool) { assert(ok, \"no\"); return 1, 2; }";
    let workshop = Workshop::with(&[("a.toy", source), ("y.npy", "old")]);
    for (options, cause) in [
        ("--arg ok=false --out z.npy", "assertion failed"),
        ("--arg ok=true --out absent/z.npy", "cannot write absent/z.npy"),
        ("--arg ok=true --out /dev/full", "No space left"),
        ("--arg ok=true --out .", "cannot write ."),
        ("--arg ok=true --out absent/", "cannot write absent/"),
        ("--arg ok=true --out ./y.npy", "more than one output"),
    ] {
        let said = workshop.refusal(&format!("toyc a.toy --out y.npy {options}"));
        assert!(said.contains(cause), "{said}");
        assert_eq!(fs::read(workshop.path("y.npy")).unwrap(), b"old");
        assert_eq!(workshop.file_names(), ["a.toy", "y.npy"]);
    }
}

#[test]
fn outputs_go_through_links_and_streams() {
    let workshop = Workshop::with(&[IDENTITY, ("real.npy", "old")]);
    symlink("real.npy", workshop.path("link.npy")).unwrap();
    fs::set_permissions(workshop.path("real.npy"), fs::Permissions::from_mode(0o640)).unwrap();
    workshop.run("toyc same.toy --arg x=1 --out link.npy");
    let streamed = outcome(&mut workshop.command("toyc same.toy --arg x=1 --out /dev/stdout")).stdout;
    assert_eq!(fs::read(workshop.path("real.npy")).unwrap(), streamed);
    assert_eq!(fs::metadata(workshop.path("real.npy")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn sizes_may_be_written_as_python_2_did() {
    let workshop = Workshop::with(&[IDENTITY]);
    fs::write(workshop.path("x.npy"), npy("|u1", "(1L, 2L)", &[7, 8])).unwrap();
    assert_eq!(workshop.run("toyc same.toy --arg x=x.npy").trim(), "7 8");
}

#[test]
fn a_key_that_its_format_cannot_hold_is_refused() {
    for (field, file, cause) in
        [("__metadata__".into(), "y.safetensors", "reserves"), ("k".repeat(70_000), "y.npz", "too long")]
    {
        let source = format!("struct S {{ var {field}; }} def main() -> S {{ return {{1}}; }}");
        let workshop = Workshop::with(&[("a.toy", &source)]);
        let said = workshop.refusal(&format!("toyc a.toy --out {file}"));
        assert!(said.starts_with("error: ") && said.contains(cause), "{said}");
        assert_eq!(workshop.file_names(), ["a.toy"]);
    }
}
