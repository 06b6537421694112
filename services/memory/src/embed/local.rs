//! A model from a folder, run in this process.

use std::{fs, io, num::NonZero, path::Path, sync::Arc};

use anyhow::{Context, Result, anyhow, ensure};
use rten::ThreadPool;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokenizers::{EncodeOptions, Override, Tokenizer};

use super::{Vector, bert::Bert, profile::Profile, windows};

pub const REQUIRED_FILES: [&str; 3] = [CONFIG, TOKENIZER, WEIGHTS];
/// What sentence-transformers adds.
pub const OPTIONAL_FILES: [&str; 3] = [POOLING, LENGTH, PROMPTS];

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";
const POOLING: &str = "1_Pooling/config.json";
const LENGTH: &str = "sentence_bert_config.json";
const PROMPTS: &str = "config_sentence_transformers.json";

/// One vector for more than this blurs what any part of the text says.
const WINDOW_TOKENS: usize = 256;

/// By this the default model is known in a folder of any name.
const DEFAULT_DIGEST: &str = "e29f8b66";

pub struct Local {
    pub profile: Profile,
    /// Tells these weights from others under the same name.
    pub digest: String,
    /// How many passages can be embedded side by side, which leaves a core for queries.
    pub lanes: usize,
    bert: Bert,
    tokenizer: Tokenizer,
    /// The tokens that open and close every input.
    frame: [u32; 2],
    unknown: Option<u32>,
    window: usize,
    first_token_only: bool,
    query_threads: Arc<ThreadPool>,
    passage_threads: Arc<ThreadPool>,
}

impl Local {
    pub fn load(name: &str, folder: &Path) -> Result<Self> {
        let read = |file: &str| fs::read(folder.join(file)).with_context(|| format!("cannot read {file}"));
        let config =
            serde_json::from_slice(&read(CONFIG)?).context("config.json is not that of a BERT-family model")?;
        let weights = read(WEIGHTS)?;
        let bert = Bert::load(&config, &weights)?;
        let tokenizer = tokenizers::from_bytes(read(TOKENIZER)?).map_err(|error| anyhow!("{TOKENIZER}: {error}"))?;
        let frame = tokenize(&tokenizer, "", true)?.try_into();
        let frame = frame.map_err(|_| anyhow!("the tokenizer does not put one token before and one after a text"))?;
        // No vocabulary has this Cuneiform sign.
        let unknown = tokenize(&tokenizer, "\u{12031}", false)?.pop();

        let digest = digest(&weights);
        let mut profile = Profile::of(if digest == DEFAULT_DIGEST { crate::DEFAULT_MODEL } else { name });
        let prompts = &optional::<Value>(folder, PROMPTS)?["prompts"];
        if let Some(query) = prompts["query"].as_str().filter(|prompt| !prompt.is_empty()) {
            profile.query_prefix = query.into();
            profile.passage_prefix = prompts["passage"].as_str().or(prompts["document"].as_str()).unwrap_or("").into();
        }
        let trained_length = optional::<Value>(folder, LENGTH)?["max_seq_length"].as_u64().unwrap_or(u64::MAX);
        let window = WINDOW_TOKENS.min(bert.max_tokens()).min(trained_length as usize);
        ensure!(window >= 32, "it reads only {window} tokens at a time");
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let lanes = (cores - 1).clamp(1, 8);
        Ok(Self {
            profile,
            digest,
            lanes,
            bert,
            tokenizer,
            frame,
            unknown,
            window,
            first_token_only: optional::<Value>(folder, POOLING)?["pooling_mode_cls_token"] == true,
            query_threads: Arc::new(ThreadPool::with_num_threads(cores.min(8))),
            passage_threads: Arc::new(ThreadPool::with_num_threads(lanes)),
        })
    }

    /// Also returns the share of the query's tokens that the model knows.
    pub fn query(&self, text: &str) -> Result<(Vector, f32)> {
        let prefix = self.prefix(&self.profile.query_prefix)?;
        let mut tokens = tokenize(&self.tokenizer, text, false)?;
        tokens.truncate(self.bert.max_tokens() - prefix.len() - 2);
        let known = tokens.iter().filter(|&&token| Some(token) != self.unknown).count();
        Ok((self.encode(&prefix, &tokens, &self.query_threads)?, known as f32 / tokens.len().max(1) as f32))
    }

    /// One vector for each window of the text.
    pub fn passage(&self, text: &str) -> Result<Vec<Vector>> {
        let prefix = self.prefix(&self.profile.passage_prefix)?;
        let tokens = tokenize(&self.tokenizer, text, false)?;
        let windows = windows(tokens.len(), self.window - prefix.len() - 2);
        windows.map(|window| self.encode(&prefix, &tokens[window], &self.passage_threads)).collect()
    }

    fn prefix(&self, prefix: &str) -> Result<Vec<u32>> {
        let mut tokens = tokenize(&self.tokenizer, prefix.trim_end(), false)?;
        tokens.truncate(self.window / 2);
        Ok(tokens)
    }

    fn encode(&self, prefix: &[u32], tokens: &[u32], threads: &Arc<ThreadPool>) -> Result<Vector> {
        let framed = [&self.frame[..1], prefix, tokens, &self.frame[1..]].concat();
        Vector::unit(&self.bert.encode(&framed, self.first_token_only, threads)?).context("the model gave no vector")
    }
}

fn tokenize(tokenizer: &Tokenizer, text: &str, framed: bool) -> Result<Vec<u32>> {
    let mut options = EncodeOptions::default();
    options.add_special_tokens = framed;
    // "[SEP]" in a memory is text.
    options.encode_special_tokens = true;
    // Some tokenizer files pad and cut to a fixed length.
    (options.padding, options.truncation) = (Override::Off, Override::Off);
    let encodings = tokenizer.encode(text, &options).wait().map_err(|error| anyhow!("cannot tokenize: {error}"))?;
    Ok(encodings.iter().flat_map(|encoding| encoding.ids()).copied().collect())
}

fn optional<T: DeserializeOwned + Default>(folder: &Path, file: &str) -> Result<T> {
    match fs::read(folder.join(file)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        read => serde_json::from_slice(&read?).with_context(|| format!("{file} is damaged")),
    }
}

/// Training changes nearly every weight, so a sample tells models apart.
fn digest(weights: &[u8]) -> String {
    let sample: Vec<_> = weights.iter().copied().step_by((weights.len() >> 16) | 1).collect();
    hex::encode(&Sha256::digest(sample)[..4])
}
