//! The MiniLM example, on small random weights with the published keys, against BERT in ndarray.

use ndarray::{Array2, ArrayD, ArrayView1, ArrayView2, Axis, concatenate, s};
use safetensors::{Dtype, tensor::TensorView};
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

const LAYERS: usize = 6;
const HEADS: usize = 12;
const WIDTH: usize = 36;
const HIDDEN: usize = 50;
const WORDS: usize = 20;
const POSITIONS: usize = 9;

struct Weights(BTreeMap<String, ArrayD<f32>>);

impl Weights {
    fn random() -> Self {
        let (mut random, mut tensors) = (fastrand::Rng::with_seed(1), BTreeMap::new());
        let mut add = |name: &str, shape: &[usize], centre: f32| {
            let weight = ArrayD::from_shape_simple_fn(shape, || centre + (random.f32() - 0.5) / 2.0);
            tensors.insert(format!("{name}.weight"), weight);
            if !name.ends_with("_embeddings") {
                let bias = ArrayD::from_shape_simple_fn(&shape[..1], || (random.f32() - 0.5) / 4.0);
                tensors.insert(format!("{name}.bias"), bias);
            }
        };
        add("embeddings.word_embeddings", &[WORDS, WIDTH], 0.0);
        add("embeddings.position_embeddings", &[POSITIONS, WIDTH], 0.0);
        add("embeddings.token_type_embeddings", &[2, WIDTH], 0.0);
        add("embeddings.LayerNorm", &[WIDTH], 1.0);
        add("pooler.dense", &[WIDTH, WIDTH], 0.0);
        for layer in 0..LAYERS {
            let key = |part: &str| format!("encoder.layer.{layer}.{part}");
            for part in ["self.query", "self.key", "self.value", "output.dense"] {
                add(&key(&format!("attention.{part}")), &[WIDTH, WIDTH], 0.0);
            }
            add(&key("attention.output.LayerNorm"), &[WIDTH], 1.0);
            add(&key("intermediate.dense"), &[HIDDEN, WIDTH], 0.0);
            add(&key("output.dense"), &[WIDTH, HIDDEN], 0.0);
            add(&key("output.LayerNorm"), &[WIDTH], 1.0);
        }
        Self(tensors)
    }

    fn save(&self, path: &Path) {
        let views = self.0.iter().map(|(key, tensor)| {
            let bytes = bytemuck::cast_slice(tensor.as_slice().unwrap());
            (key, TensorView::new(Dtype::F32, tensor.shape().to_vec(), bytes).unwrap())
        });
        safetensors::serialize_to_file(views, None, path).unwrap();
    }

    fn matrix(&self, name: &str) -> ArrayView2<'_, f32> {
        self.0[&format!("{name}.weight")].view().into_dimensionality().unwrap()
    }

    fn vector(&self, name: &str, part: &str) -> ArrayView1<'_, f32> {
        self.0[&format!("{name}.{part}")].view().into_dimensionality().unwrap()
    }

    fn linear(&self, name: &str, x: &Array2<f32>) -> Array2<f32> {
        x.dot(&self.matrix(name).t()) + self.vector(name, "bias")
    }

    fn normalize(&self, name: &str, x: Array2<f32>) -> Array2<f32> {
        let mean = x.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
        let deviation = x.std_axis(Axis(1), 0.0).insert_axis(Axis(1));
        (x - mean) / deviation * self.vector(name, "weight") + self.vector(name, "bias")
    }

    fn attend(&self, name: &str, x: &Array2<f32>) -> Array2<f32> {
        let [query, key, value] =
            ["query", "key", "value"].map(|part| self.linear(&format!("{name}.self.{part}"), x));
        let (size, mut mixed) = (WIDTH / HEADS, Array2::zeros(x.dim()));
        for head in 0..HEADS {
            let own = s![.., head * size..(head + 1) * size];
            let scores = (query.slice(own).dot(&key.slice(own).t()) / (size as f32).sqrt()).exp();
            let shares = &scores / &scores.sum_axis(Axis(1)).insert_axis(Axis(1));
            mixed.slice_mut(own).assign(&shares.dot(&value.slice(own)));
        }
        self.linear(&format!("{name}.output.dense"), &mixed)
    }

    /// One sentence, with no padding, as one row.
    fn embed(&self, ids: &[usize]) -> Array2<f32> {
        let mut x = self.matrix("embeddings.word_embeddings").select(Axis(0), ids)
            + self.matrix("embeddings.token_type_embeddings").row(0)
            + self.matrix("embeddings.position_embeddings").slice(s![..ids.len(), ..]);
        x = self.normalize("embeddings.LayerNorm", x);
        for layer in 0..LAYERS {
            let key = |part: &str| format!("encoder.layer.{layer}.{part}");
            x = self.normalize(&key("attention.output.LayerNorm"), self.attend(&key("attention"), &x) + &x);
            let gelu = |x: f32| x * (1.0 + libm::erff(x / 2f32.sqrt())) / 2.0;
            let hidden = self.linear(&key("intermediate.dense"), &x).mapv(gelu);
            x = self.normalize(&key("output.LayerNorm"), self.linear(&key("output.dense"), &hidden) + &x);
        }
        let mean = x.mean_axis(Axis(0)).unwrap();
        (&mean / mean.dot(&mean).sqrt()).insert_axis(Axis(0))
    }
}

#[test]
fn padded_sentences_get_the_embeddings_that_they_have_alone() {
    let (weights, folder) = (Weights::random(), tempfile::tempdir().unwrap());
    weights.save(&folder.path().join("model.safetensors"));
    let expected = concatenate![Axis(0), weights.embed(&[3, 19, 0, 7, 7]), weights.embed(&[11, 2, 5])];

    for mode in ["-opt", "-O0", "-emit=reference"] {
        let finished = Command::new(env!("CARGO_BIN_EXE_toyc"))
            .current_dir(folder.path())
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/minilm/minilm.toy"))
            .args([mode, "--entry", "embed", "--arg", "model=model.safetensors"])
            .args(["--arg", "ids=[[3, 19, 0, 7, 7], [11, 2, 5, 0, 0]]"])
            .args(["--arg", "mask=[[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]]"])
            .output()
            .unwrap();
        assert!(finished.status.success(), "{mode}: {}", String::from_utf8_lossy(&finished.stderr));
        let printed = String::from_utf8(finished.stdout).unwrap();
        let numbers = printed.split_whitespace().map(|number| number.parse().unwrap()).collect();
        let embeddings = Array2::<f32>::from_shape_vec(expected.dim(), numbers).unwrap();
        assert!(embeddings.abs_diff_eq(&expected, 1e-4), "{mode}: {embeddings} is not {expected}");
    }
}
