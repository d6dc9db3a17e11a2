//! Any byte of a bool but 0 is true, whoever passes it.

use crate::workshop::Workshop;
use std::fs;
use toyc::ndarray::Array2;
use toyc::{Argument, Options, Program};

const BYTES: [u8; 7] = [2, 1, 0, 255, 128, 0, 64];

const USES: &str = "def uses(x, flag) {
  var kept = x;
  kept[0] = x[1];
  var counts = zeros([2]);
  for i in 0:40 { if x[i, 0] { counts[i64(x[i, 1])] += 1; } }
  return x, flag, kept, transpose(x), sum(x), x == transpose(x), x & transpose(x), x ^ flag, !x, u8(x), f32(x),
    where(x, 3, 4), max(x, axis=0), all(x, axis=1), argmax(x, axis=1), x @ x, concat([x, x]), counts;
}";

#[test]
fn from_rust_at_each_level_and_in_the_interpreter() {
    let bytes = Array2::from_shape_fn((40, 40), |(row, column)| BYTES[(3 * row + column) % BYTES.len()]);
    let flag = toyc::ndarray::arr0(2);
    for level in 0..=3 {
        let program = Program::compile_with("t.toy", USES, Options { level, ..Options::default() }).unwrap();
        let uses = program.function("uses").unwrap();
        for view in [bytes.view(), bytes.t()] {
            let expected = uses.call(&[view.mapv(|byte| byte != 0).into(), true.into()]).unwrap();
            let given = [Argument::bools(view), Argument::bools(flag.view())];
            assert!(uses.call(&given).unwrap() == expected, "-O{level}");
            assert!(uses.specialize(&given).unwrap().interpret(&given, &mut Vec::new()).unwrap() == expected);
        }
    }
}

const COUNT: &str = "def main(x: bool<7>) { return sum(x), x; }";

#[test]
fn from_c() {
    let host = "#include <string.h>
        #include \"k.h\"
        int main(void) {
          unsigned char given[] = {2, 1, 0, 255, 128, 0, 64}, same[7];
          int64_t count;
          toy_main((bool *)given, &count, (bool *)same);
          return count != 5 || memcmp(same, \"\\1\\1\\0\\1\\1\\0\\1\", 7);
        }";
    let shop = Workshop::with(&[("k.toy", COUNT), ("host.c", host)]);
    shop.run("toyc k.toy -emit=header -o k.h");
    for level in ["-O0", "-opt"] {
        shop.run(&format!("toyc k.toy {level} -emit=obj -o k.o"));
        shop.run("cc host.c k.o -lm -o host");
        shop.run("./host");
    }
}

#[test]
fn from_data_files() {
    let shop = Workshop::with(&[("k.toy", COUNT)]);
    let npy = "{'descr': '|b1', 'fortran_order': False, 'shape': (7,)}\n";
    let npy = [b"\x93NUMPY\x01\0", &(npy.len() as u16).to_le_bytes()[..], npy.as_bytes(), &BYTES];
    let header = r#"{"x":{"dtype":"BOOL","shape":[7],"data_offsets":[0,7]}}"#;
    let safetensors = [&header.len().to_le_bytes()[..], header.as_bytes(), &BYTES];
    for (name, parts) in [("x.npy", &npy[..]), ("x.safetensors", &safetensors)] {
        fs::write(shop.path(name), parts.concat()).unwrap();
        let printed = shop.run(&format!("toyc k.toy --check --arg x={name}"));
        assert_eq!(printed, "5\ntrue true false true true false true \n");
    }
}
