//! Embedders that need no network: a scripted endpoint and a tiny generated model.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use axum::{Json, Router, extract::State, http::HeaderMap, http::StatusCode, routing::post};
use legwork_memory::Embedder;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use safetensors::{Dtype, tensor::TensorView};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch};

/// Words that mean the same to the scripted model.
const TOPICS: [&[&str]; 3] = [&["car", "automobile"], &["cat", "feline"], &["tea", "beverage"]];

#[derive(Clone, Copy, Default)]
pub struct Script {
    pub down: bool,
    /// Passages get no answer until this is unset.
    pub holding: bool,
    /// Another value is another model: the topics change places.
    pub turn: usize,
    pub extra_dimensions: usize,
}

/// An embeddings endpoint with one dimension for each topic. It refuses text with the word "forbidden".
pub struct Endpoint {
    url: String,
    pub script: watch::Sender<Script>,
    /// Every input so far.
    pub inputs: watch::Sender<Vec<String>>,
}

impl Endpoint {
    pub async fn start(script: Script) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        let endpoint = Arc::new(Self { url, script: watch::Sender::new(script), inputs: watch::Sender::default() });
        let routes = Router::new().route("/v1/embeddings", post(answer)).with_state(endpoint.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        endpoint
    }

    pub fn embedder(&self, model: &str) -> Embedder {
        let (base_url, api_key) = (self.url.clone(), Some("key".into()));
        Embedder::Endpoint { name: format!("scripted/{model}"), model: model.into(), base_url, api_key }
    }
}

async fn answer(
    State(endpoint): State<Arc<Endpoint>>,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Result<Json<Value>, StatusCode> {
    let inputs: Vec<String> = serde_json::from_value(body["input"].clone()).unwrap();
    endpoint.inputs.send_modify(|all| all.extend(inputs.clone()));
    let passages = inputs[0].starts_with("passage: ");
    let script = *endpoint.script.subscribe().wait_for(|script| !(script.holding && passages)).await.unwrap();
    if script.down || headers["authorization"] != "Bearer key" {
        return Err(StatusCode::SERVICE_UNAVAILABLE);
    }
    if inputs.iter().any(|text| text.contains("forbidden")) {
        return Err(StatusCode::BAD_REQUEST);
    }
    let embed = |text: &String| {
        let about = |words: &[&str]| text.split(' ').any(|word| words.contains(&word));
        let mut vector = TOPICS.map(|words| f32::from(about(words))).to_vec();
        vector.rotate_left(script.turn);
        // Texts about none of them are alike only if both are queries or both passages.
        vector.extend([0.1 * f32::from(text.starts_with("query: ")), 0.1 * f32::from(!text.starts_with("query: "))]);
        vector.extend(vec![0.0; script.extra_dimensions]);
        vector
    };
    let item = |(index, text)| json!({"index": index, "embedding": embed(text)});
    Ok(Json(json!({"data": inputs.iter().enumerate().rev().map(item).collect::<Vec<_>>()})))
}

/// Writes a BERT with random weights, which reads 32 tokens at a time and folds "automobile" into "car".
pub fn write_tiny_model(folder: &Path, seed: u64) {
    const WIDTH: usize = 64;
    let words = ["[UNK]", "[CLS]", "[SEP]", "car", "cat", "tea", "filler"];
    let vocabulary: BTreeMap<_, _> = words.into_iter().zip(0..).collect();
    let tokenizer = json!({
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Replace", "pattern": {"String": "automobile"}, "content": "car"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
        "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100, "vocab": vocabulary},
    });
    let config = json!({"model_type": "bert", "num_hidden_layers": 1, "num_attention_heads": 2, "hidden_act": "gelu"});

    let mut random = StdRng::seed_from_u64(seed);
    let mut tensors = Vec::new();
    let mut add = |name: String, shape: &[usize], centre: f32, spread: f32| {
        let values = (0..shape.iter().product()).map(|_| centre + spread * random.random_range(-1.0..1.0f32));
        tensors.push((name, shape.to_vec(), values.flat_map(f32::to_le_bytes).collect::<Vec<_>>()));
    };
    add("embeddings.word_embeddings.weight".into(), &[words.len(), WIDTH], 0.0, 1.0);
    add("embeddings.position_embeddings.weight".into(), &[32, WIDTH], 0.0, 0.01);
    let in_layer = |part: &str| format!("encoder.layer.0.{part}");
    for name in ["embeddings.LayerNorm".into(), in_layer("attention.output.LayerNorm"), in_layer("output.LayerNorm")] {
        add(format!("{name}.weight"), &[WIDTH], 1.0, 0.01);
        add(format!("{name}.bias"), &[WIDTH], 0.0, 0.01);
    }
    let attention = ["self.query", "self.key", "self.value", "output.dense"].map(|part| format!("attention.{part}"));
    for part in attention.iter().map(String::as_str).chain(["intermediate.dense", "output.dense"]) {
        add(in_layer(part) + ".weight", &[WIDTH, WIDTH], 0.0, 0.02);
        add(in_layer(part) + ".bias", &[WIDTH], 0.0, 0.01);
    }
    let views =
        tensors.iter().map(|(name, shape, data)| (name, TensorView::new(Dtype::F32, shape.clone(), data).unwrap()));

    std::fs::create_dir_all(folder).unwrap();
    std::fs::write(folder.join("model.safetensors"), safetensors::serialize(views, None).unwrap()).unwrap();
    std::fs::write(folder.join("tokenizer.json"), tokenizer.to_string()).unwrap();
    std::fs::write(folder.join("config.json"), config.to_string()).unwrap();
}
