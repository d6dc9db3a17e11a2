//! Random differentiable programs. Along a random direction, both modes must agree with each other and with finite
//! differences, for the first derivative and for some programs the second.

mod generator;

use crate::random::{Choices, Scale, shrink};
use crate::workshop::setting;
use generator::{Program, generate};
use std::ops::Range;
use std::{io, panic};
use toyc::ndarray::{ArrayD, IxDyn};
use toyc::{Argument, Options, Tensor};

/// `g` is `f` or its slope, as a function of one struct.
const HARNESS: &str = "
struct Point { var m; var v; var s; }
def along(a: Point, b: Point) { return sum(a.m * b.m) + sum(a.v * b.v) + a.s * b.s; }
def main(m, v, s, dm, dv, ds, ids) {
  Point x = {m, v, s};
  Point d = {dm, dv, ds};
  var plain = |p| f(p.m, p.v, p.s, ids);
  var g = if ORDER == 1 { plain } else if ORDER == 2 { |p| along(grad(plain)(p), d) } else { |p| slope(plain, p, d) };
  var nearby = zeros([5]);
  for k in 0:5 {
    var h = [0, 1e-6, -1e-6, 3e-6, -3e-6][k];
    Point p = {m + h * dm, v + h * dv, s + h * ds};
    nearby[k] = g(p);
  }
  var value, gradient = value_and_grad(g)(x);
  return [nearby[0], value, along(gradient, d), slope(g, x, d), (nearby[1] - nearby[2]) / 2e-6, (nearby[3] - nearby[4]) / 6e-6];
}
def slope(f, x, d) {
  var value, tangent = jvp(f, x, d);
  return tangent;
}
";

/// `None` is the reference.
fn run(program: &Program, seed: u64, order: u8, level: Option<u8>) -> Result<Vec<f64>, String> {
    let (mut rng, [a, b]) = (fastrand::Rng::with_seed(seed), program.sizes);
    let mut floats =
        |shape: &[usize]| Tensor::from(ArrayD::from_shape_simple_fn(IxDyn(shape), || 2.0 * rng.f64() - 1.0));
    let mut tensors = Vec::from_iter([&[a, b][..], &[b], &[]].repeat(2).into_iter().map(&mut floats));
    tensors.push(ArrayD::from_shape_simple_fn(IxDyn(&[a]), || rng.i64(0..a as i64)).into());
    let arguments = Vec::from_iter(tensors.iter().map(Argument::from));
    let source = program.source.clone() + &HARNESS.replace("ORDER", &order.to_string());
    let options = Options { level: level.unwrap_or(0), debug: seed.is_multiple_of(16), ..Options::default() };
    let results = toyc::Program::compile_with("main.toy", &source, options).and_then(|parsed| {
        let main = parsed.function("main")?.specialize(&arguments)?;
        if level.is_some() { main.call(&arguments) } else { main.interpret(&arguments, &mut io::sink()) }
    });
    Ok(results
        .map_err(|error| error.to_string())?
        .remove(0)
        .into_array()
        .expect("it gives floats")
        .into_iter()
        .collect())
}

/// Tells whether finite differences could judge the program. They cannot near a jump or a corner.
fn trial(program: &Program, seed: u64, level: Option<u8>) -> Result<bool, String> {
    let order = [1, 1, 1, 1, 1, 2, 3][seed as usize % 7];
    let found = panic::catch_unwind(|| run(program, seed, order, level))
        .unwrap_or_else(|_| Err("the compiler panicked".into()))?;
    let [plain, value, reverse, forward, near, far] = found[..] else { unreachable!("there are six") };
    let agree = |a: f64, b: f64, error: f64| (a - b).abs() <= error * (1.0 + a.abs() + plain.abs());
    let is_smooth = agree(near, far, 1e-7);
    match agree(plain, value, 1e-9)
        && agree(reverse, forward, 1e-8)
        && (!is_smooth || agree(reverse, near, 2e-6))
    {
        true => Ok(is_smooth),
        false => Err(format!(
            "with `order` {order}, the value, value, reverse, forward and differences are {found:?}"
        )),
    }
}

fn check(seeds: Range<u64>, levels: &[Option<u8>]) {
    let (mut failed, mut judged) = (Vec::new(), 0);
    for seed in seeds.clone() {
        let (program, _) = generate(Choices::random(seed), Scale::Small);
        for &level in levels {
            match trial(&program, seed, level) {
                Ok(is_smooth) => judged += usize::from(is_smooth),
                Err(description) => {
                    let fails_alike = |it: &_| {
                        trial(it, seed, level).err().filter(|again| again.get(..4) == description.get(..4))
                    };
                    let shrunk =
                        shrink(seed, Scale::Small, generate, setting("TOY_RANDOM_SHRINK", 300), |it| {
                            fails_alike(it).is_some()
                        });
                    let description = fails_alike(&shrunk).unwrap_or(description);
                    eprintln!(
                        "seed {seed}, level {level:?}, sizes {:?}: {description}\n{}",
                        shrunk.sizes, shrunk.source
                    );
                    failed.push(seed);
                    break;
                }
            }
        }
    }
    let count = seeds.count() * levels.len();
    eprintln!("finite differences judged {judged} of {count} runs");
    assert!(failed.is_empty(), "the programs of these seeds failed: {failed:?}");
    assert!(10 * judged >= 9 * count);
}

#[test]
fn derivatives_agree_in_the_reference() {
    check(0..40, &[None]);
}

#[test]
fn derivatives_agree_when_compiled() {
    check(40..50, &[Some(0), Some(3)]);
}

/// `TOY_RANDOM_LEVELS` lists the levels, and anything else in it stands for the reference.
#[test]
#[ignore = "takes as long as its settings say"]
fn campaign() {
    let levels = setting("TOY_RANDOM_LEVELS", String::from("0,3"));
    let first = setting("TOY_RANDOM_SEED", 1000);
    check(
        first..first + setting("TOY_RANDOM_COUNT", 1000),
        &Vec::from_iter(levels.split(',').map(|it| it.parse().ok())),
    );
}
