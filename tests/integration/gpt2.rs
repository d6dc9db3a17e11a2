//! The GPT-2 example, on small random weights with the published keys, against a model in ndarray with no cache.

use ndarray::{Array1, Array2, Array5, ArrayD, ArrayView1, ArrayView2, Axis, aview1, s};
use std::collections::BTreeMap;
use toyc::{Argument, Options, Out, Program, Value};

const LAYERS: usize = 6;
const HEADS: usize = 12;
const SIZE: usize = 3;
const WIDTH: usize = HEADS * SIZE;
const HIDDEN: usize = 50;
const WORDS: usize = 20;
const POSITIONS: usize = 40;

struct Weights(BTreeMap<String, ArrayD<f32>>);

impl Weights {
    fn random() -> Self {
        let (mut random, mut tensors) = (fastrand::Rng::with_seed(1), BTreeMap::new());
        let mut add = |name: &str, shape: &[usize], centre: f32| {
            let weight = ArrayD::from_shape_simple_fn(shape, || centre + (random.f32() - 0.5) / 2.0);
            let bias = ArrayD::from_shape_simple_fn(&shape[shape.len() - 1..], || (random.f32() - 0.5) / 4.0);
            tensors.extend([("weight", weight), ("bias", bias)].map(|(part, it)| (key(name, part), it)));
        };
        add("wte", &[WORDS, WIDTH], 0.0);
        add("wpe", &[POSITIONS, WIDTH], 0.0);
        add("ln_f", &[WIDTH], 1.0);
        for layer in 0..LAYERS {
            add(&format!("h.{layer}.ln_1"), &[WIDTH], 1.0);
            add(&format!("h.{layer}.attn.c_attn"), &[WIDTH, 3 * WIDTH], 0.0);
            add(&format!("h.{layer}.attn.c_proj"), &[WIDTH, WIDTH], 0.0);
            add(&format!("h.{layer}.ln_2"), &[WIDTH], 1.0);
            add(&format!("h.{layer}.mlp.c_fc"), &[WIDTH, HIDDEN], 0.0);
            add(&format!("h.{layer}.mlp.c_proj"), &[HIDDEN, WIDTH], 0.0);
        }
        Self(tensors)
    }

    fn fill(&self, keys: &Value) -> Argument<'_> {
        match keys {
            Value::Struct(fields) => {
                Argument::fields(fields.iter().map(|(name, keys)| (name.clone(), self.fill(keys))))
            }
            Value::String(key) => self.0[key].view().into(),
            Value::Tensor(_) => unreachable!("a key is a string"),
        }
    }

    fn matrix(&self, name: &str) -> ArrayView2<'_, f32> {
        self.0[&key(name, "weight")].view().into_dimensionality().unwrap()
    }

    fn vector(&self, name: &str, part: &str) -> ArrayView1<'_, f32> {
        self.0[&key(name, part)].view().into_dimensionality().unwrap()
    }

    fn linear(&self, name: &str, x: &Array2<f32>) -> Array2<f32> {
        x.dot(&self.matrix(name)) + self.vector(name, "bias")
    }

    fn normalize(&self, name: &str, x: &Array2<f32>) -> Array2<f32> {
        let mean = x.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
        let deviation = (x.var_axis(Axis(1), 0.0) + 1e-5).sqrt().insert_axis(Axis(1));
        (x - mean) / deviation * self.vector(name, "weight") + self.vector(name, "bias")
    }

    /// For the token that follows these.
    fn logits(&self, ids: &[usize]) -> Array1<f32> {
        let gelu = |x: f32| x * (1.0 + (0.797_884_6 * (x + 0.044715 * x.powi(3))).tanh()) / 2.0;
        let mut x = self.matrix("wte").select(Axis(0), ids) + self.matrix("wpe").slice(s![..ids.len(), ..]);
        for layer in 0..LAYERS {
            let name = |part: &str| format!("h.{layer}.{part}");
            let projected = self.linear(&name("attn.c_attn"), &self.normalize(&name("ln_1"), &x));
            x = self.linear(&name("attn.c_proj"), &attend(&projected)) + x;
            let wide = self.linear(&name("mlp.c_fc"), &self.normalize(&name("ln_2"), &x));
            x = self.linear(&name("mlp.c_proj"), &wide.mapv(gelu)) + x;
        }
        self.matrix("wte").dot(&self.normalize("ln_f", &x).row(ids.len() - 1))
    }
}

fn key(name: &str, part: &str) -> String {
    format!("transformer.{name}.{part}")
}

fn attend(projected: &Array2<f32>) -> Array2<f32> {
    let mut mixed = Array2::zeros((projected.nrows(), WIDTH));
    for (token, head) in ndarray::indices((projected.nrows(), HEADS)) {
        let [queries, keys, values] = [0, 1, 2].map(|part| {
            let first = part * WIDTH + head * SIZE;
            projected.slice(s![..=token, first..first + SIZE])
        });
        let scores = (keys.dot(&queries.row(token)) / (SIZE as f32).sqrt()).exp();
        mixed
            .slice_mut(s![token, head * SIZE..(head + 1) * SIZE])
            .assign(&(scores.dot(&values) / scores.sum()));
    }
    mixed
}

#[test]
fn one_compilation_reads_prompts_of_any_length_through_its_cache() {
    let weights = Weights::random();
    let ids: Vec<usize> = (0..POSITIONS).map(|at| at * at % WORDS).collect();
    for level in [0, 3] {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/gpt2/gpt2.toy");
        let step = Program::load_with(path, Options { level, ..Options::default() })
            .unwrap()
            .function("step")
            .unwrap();
        let keys = step.argument_keys("model").unwrap();
        let mut first = None;
        for (slots, ends) in [(POSITIONS, &[17, 18, 19, 22, 40][..]), (3, &[1, 3])] {
            let (mut cache, mut start) = (Array5::<f32>::zeros((LAYERS, 2, HEADS, slots, SIZE)), 0);
            for &end in ends {
                let (out, new) =
                    (Out::new(1, cache.view_mut()), aview1(&ids[start..end]).mapv(|id| id as i64));
                let arguments: [Argument; 4] =
                    [weights.fill(&keys), out.argument(), new.into(), (start as i64).into()];
                let code = step.specialize(&arguments).unwrap();
                assert!(std::sync::Arc::ptr_eq(&code, first.get_or_insert_with(|| code.clone())));
                let logits =
                    step.call_into(&arguments, [out]).unwrap().remove(0).into_array::<f32>().unwrap();
                let expected = weights.logits(&ids[..end]).into_dyn();
                assert!(logits.abs_diff_eq(&expected, 1e-3), "-O{level}, {end}: {logits} is not {expected}");
                start = end;
            }
        }
    }
}
