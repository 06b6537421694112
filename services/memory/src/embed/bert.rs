//! A BERT-family encoder, assembled from `config.json` and its weights, with its matrices quantised to 8 bits.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use rten::{ModelOptions, RunOptions, ThreadPool};
use rten_tensor::{Tensor, prelude::*};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

use super::{
    Vector,
    onnx::{self, Attribute, Graph},
};

/// Without VNNI, x86 adds pairs of products in 16 bits, which larger weights would overflow.
const LARGEST_WEIGHT: f32 = 64.0;

#[derive(Deserialize)]
pub struct Config {
    model_type: String,
    #[serde(alias = "n_layers")]
    num_hidden_layers: usize,
    #[serde(alias = "n_heads")]
    num_attention_heads: i64,
    #[serde(alias = "activation")]
    hidden_act: String,
    layer_norm_eps: Option<f32>,
    position_embedding_type: Option<String>,
    pad_token_id: Option<usize>,
}

/// What a family calls a layer, and in it: query, key, value, attention's output and norm, the two feed-forward
/// matrices and their norm.
struct Names(&'static str, [&'static str; 8]);

const BERT: Names = Names(
    "encoder.layer",
    [
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
        "attention.output.dense",
        "attention.output.LayerNorm",
        "intermediate.dense",
        "output.dense",
        "output.LayerNorm",
    ],
);

const DISTILBERT: Names = Names(
    "transformer.layer",
    [
        "attention.q_lin",
        "attention.k_lin",
        "attention.v_lin",
        "attention.out_lin",
        "sa_layer_norm",
        "ffn.lin1",
        "ffn.lin2",
        "output_layer_norm",
    ],
);

pub struct Bert {
    layers: rten::Model,
    words: Vec<Vector>,
    /// For each position, what is added to the word there.
    positions: Vec<Vec<f32>>,
}

impl Bert {
    pub fn load(config: &Config, safetensors: &[u8]) -> Result<Self> {
        let (names, first_position) = match config.model_type.as_str() {
            "bert" => (BERT, 0),
            "distilbert" => (DISTILBERT, 0),
            "xlm-roberta" => (BERT, config.pad_token_id.unwrap_or(1) + 1),
            other => bail!("its model_type is {other}; choose a bert, distilbert or xlm-roberta model"),
        };
        ensure!(config.hidden_act == "gelu", "its activation is {}; only gelu is supported", config.hidden_act);
        ensure!(
            config.position_embedding_type.as_ref().is_none_or(|kind| kind == "absolute"),
            "only absolute position embeddings are supported"
        );
        let weights = Weights(SafeTensors::deserialize(safetensors).context("model.safetensors is damaged")?);
        let words = weights.rows("embeddings.word_embeddings.weight")?.map(|row| Vector::quantise(&row, 127.0));
        let mut positions: Vec<_> =
            weights.rows("embeddings.position_embeddings.weight")?.skip(first_position).collect();
        if let Some(segment) =
            weights.rows("embeddings.token_type_embeddings.weight").ok().and_then(|mut rows| rows.next())
        {
            positions.iter_mut().flat_map(|row| row.iter_mut().zip(&segment)).for_each(|(sum, part)| *sum += part);
        }
        let onnx = Builder { graph: Graph::default(), weights: &weights, config }.encoder(&names)?;
        let layers = ModelOptions::with_all_ops().prepack_weights(true).load(onnx)?;
        Ok(Self { layers, words: words.collect(), positions })
    }

    pub fn max_tokens(&self) -> usize {
        self.positions.len()
    }

    /// The mean of the tokens' final states, or the first token's alone.
    pub fn encode(&self, tokens: &[u32], first_only: bool, threads: &Arc<ThreadPool>) -> Result<Vec<f32>> {
        let width = self.positions.first().map_or(0, Vec::len);
        let mut input = Vec::with_capacity(tokens.len() * width);
        for (&token, position) in tokens.iter().zip(&self.positions) {
            let word = self.words.get(token as usize).context("the tokenizer does not belong to these weights")?;
            input.extend(word.codes.iter().zip(position).map(|(&code, part)| f32::from(code) * word.scale + part));
        }
        ensure!(width > 0 && input.len() == tokens.len() * width, "the embedding tables have the wrong shape");
        let input = Tensor::from_data(&[1, tokens.len(), width], input);
        let options = RunOptions::default().with_thread_pool(Some(threads.clone()));
        let states: Tensor<f32> = self.layers.run_one(input.into(), Some(options))?.try_into()?;
        // A sum has the direction of the mean.
        let mut sum = vec![0.0; width];
        for state in states.to_vec().chunks_exact(width).take(if first_only { 1 } else { tokens.len() }) {
            sum.iter_mut().zip(state).for_each(|(sum, part)| *sum += part);
        }
        Ok(sum)
    }
}

struct Weights<'a>(SafeTensors<'a>);

impl Weights<'_> {
    /// A matrix row by row, or a vector as one row.
    fn rows(&self, name: &str) -> Result<impl Iterator<Item = Vec<f32>> + use<'_>> {
        // A checkpoint with a task's head has the family's name in front, and an old one calls a norm's parts by letter.
        let old = name.replace("LayerNorm.weight", "LayerNorm.gamma").replace("LayerNorm.bias", "LayerNorm.beta");
        let spellings =
            ["", "bert.", "distilbert.", "roberta."].map(|family| [name, &old].map(|name| [family, name].concat()));
        let tensor = spellings.as_flattened().iter().find_map(|name| self.0.tensor(name).ok());
        let tensor = tensor.with_context(|| format!("model.safetensors has no {name}"))?;
        let decode: fn(&[u8]) -> Vec<f32> = match tensor.dtype() {
            Dtype::F32 => |row| row.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect(),
            Dtype::F16 => |row| halves(row).map(|bits| simsimd::f16(bits).to_f32()).collect(),
            Dtype::BF16 => |row| halves(row).map(|bits| simsimd::bf16(bits).to_f32()).collect(),
            other => bail!("{name} is of type {other}; only 16- and 32-bit floats are supported"),
        };
        let row_bytes = tensor.shape().last().map_or(0, |width| width * tensor.dtype().bitsize() / 8);
        ensure!(row_bytes > 0, "{name} is empty");
        Ok(tensor.data().chunks_exact(row_bytes).map(decode))
    }
}

fn halves(bytes: &[u8]) -> impl Iterator<Item = u16> {
    bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair))
}

struct Builder<'a> {
    graph: Graph,
    weights: &'a Weights<'a>,
    config: &'a Config,
}

impl Builder<'_> {
    fn encoder(mut self, Names(layers, parts): &Names) -> Result<Vec<u8>> {
        let embedded = self.graph.input("embedded");
        let mut state = self.norm(&embedded, "embeddings.LayerNorm")?;
        for layer in 0..self.config.num_hidden_layers {
            let [query, key, value, mix, mixed_norm, widen, narrow, last_norm] =
                parts.map(|part| format!("{layers}.{layer}.{part}"));
            let input = self.quantised(&state);
            // One wide product keeps the threads busier than three narrow ones.
            let joined = self.dense(&input, &[&query, &key, &value])?;
            let thirds = vec![Attribute::int("axis", 2), Attribute::int("num_outputs", 3)];
            let [query, key, value] = self.graph.node("Split", &[&joined], thirds);
            let heads =
                ["q_num_heads", "kv_num_heads"].map(|name| Attribute::int(name, self.config.num_attention_heads));
            let [attended] = self.graph.node("Attention", &[&query, &key, &value], heads.into());
            state = self.residual(&state, &attended, &mix, &mixed_norm)?;

            let input = self.quantised(&state);
            let wide = self.dense(&input, &[&widen])?;
            let wide = self.graph.apply("Gelu", &[&wide]);
            state = self.residual(&state, &wide, &narrow, &last_norm)?;
        }
        Ok(self.graph.finish(state))
    }

    /// `norm(dense(update) + state)`
    fn residual(&mut self, state: &str, update: &str, dense: &str, norm: &str) -> Result<String> {
        let update = self.quantised(update);
        let update = self.dense(&update, &[dense])?;
        let sum = self.graph.apply("Add", &[&update, state]);
        self.norm(&sum, norm)
    }

    /// The codes, scale and zero point of a value.
    fn quantised(&mut self, value: &str) -> [String; 3] {
        self.graph.node("DynamicQuantizeLinear", &[value], Vec::new())
    }

    /// The outputs of these layers, side by side.
    fn dense(&mut self, [codes, scale, zero]: &[String; 3], names: &[&str]) -> Result<String> {
        let (mut channels, mut biases) = (Vec::new(), Vec::new());
        for name in names {
            let rows = self.weights.rows(&format!("{name}.weight"))?;
            channels.extend(rows.map(|row| Vector::quantise(&row, LARGEST_WEIGHT)));
            biases.extend(self.weights.rows(&format!("{name}.bias"))?.flatten());
        }
        let (outputs, inputs) = (channels.len(), channels.first().map_or(0, |channel| channel.codes.len()));
        let mut transposed = Vec::with_capacity(inputs * outputs);
        for input in 0..inputs {
            transposed.extend(channels.iter().map(|channel| channel.codes[input].cast_unsigned()));
        }
        let matrix = self.graph.constant(onnx::INT8, &[inputs, outputs], transposed);
        let no_offset = self.graph.constant(onnx::INT8, &[outputs], vec![0; outputs]);
        let scales = self.graph.floats(&channels.iter().map(|channel| channel.scale).collect::<Vec<_>>());
        let bias = self.graph.floats(&biases);

        let product = self.graph.apply("MatMulInteger", &[codes, &matrix, zero, &no_offset]);
        let [product] = self.graph.node("Cast", &[&product], vec![Attribute::int("to", onnx::FLOAT.into())]);
        let scales = self.graph.apply("Mul", &[scale, &scales]);
        let product = self.graph.apply("Mul", &[&product, &scales]);
        Ok(self.graph.apply("Add", &[&product, &bias]))
    }

    fn norm(&mut self, value: &str, name: &str) -> Result<String> {
        let (weight, bias) = (self.vector(&format!("{name}.weight"))?, self.vector(&format!("{name}.bias"))?);
        let epsilon = Attribute::float("epsilon", self.config.layer_norm_eps.unwrap_or(1e-12));
        let [normed] = self.graph.node("LayerNormalization", &[value, &weight, &bias], vec![epsilon]);
        Ok(normed)
    }

    fn vector(&mut self, name: &str) -> Result<String> {
        Ok(self.graph.floats(&self.weights.rows(name)?.flatten().collect::<Vec<_>>()))
    }
}
