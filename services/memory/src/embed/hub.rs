//! Fetches a model from the Hugging Face hub, once, into the user's cache.

use std::{
    env,
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use legwork_common::secret::{self, ExposeSecret, SecretString};
use reqwest::StatusCode;
use tokio::{fs, io::AsyncWriteExt};

use super::local::{OPTIONAL_FILES, REQUIRED_FILES};

pub struct Hub {
    endpoint: String,
    token: Option<SecretString>,
    offline: bool,
    cache: PathBuf,
}

/// The folder that `name` is, or that holds the hub's model of that name.
pub async fn folder_of(name: &str) -> Result<PathBuf> {
    if Path::new(name).is_dir() {
        return Ok(name.into());
    }
    let plain = |part: &str| {
        part.starts_with(char::is_alphanumeric) && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    ensure!(
        name.split('/').count() <= 2 && name.split('/').all(plain),
        "there is no such folder, and it is not a hub name such as {}",
        crate::DEFAULT_MODEL
    );
    Hub::from_env()?.fetch(name).await
}

impl Hub {
    fn from_env() -> Result<Self> {
        let set = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let home = set("HF_HUB_CACHE").or_else(|| set("HF_HOME")).map(PathBuf::from).or_else(dirs::cache_dir);
        Ok(Self {
            endpoint: set("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            token: secret::from_env("HF_TOKEN")?,
            offline: set("HF_HUB_OFFLINE").is_some_and(|on| ["1", "true", "yes", "on"].contains(&&*on.to_lowercase())),
            cache: home.context("there is no cache folder; set HF_HOME")?.join("legwork").join("models"),
        })
    }

    /// The model's folder appears by one rename, whole or not at all.
    async fn fetch(&self, name: &str) -> Result<PathBuf> {
        let folder = self.cache.join(name.replace('/', "--"));
        if folder.is_dir() {
            return Ok(folder);
        }
        ensure!(!self.offline, "it is not in {} and HF_HUB_OFFLINE is set", self.cache.display());
        let unwritable = || format!("cannot write to {}; set HF_HOME to another folder", self.cache.display());
        fs::create_dir_all(&self.cache).await.with_context(unwritable)?;
        let lock = File::create(folder.with_added_extension("lock")).with_context(unwritable)?;
        while let Err(refusal) = lock.try_lock() {
            ensure!(matches!(refusal, TryLockError::WouldBlock), "cannot lock the cache: {refusal}");
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        if !folder.is_dir() {
            tracing::info!(model = name, folder = %folder.display(), "downloading the embedding model");
            let partial = folder.with_added_extension("partial");
            let http = legwork_common::http::client().read_timeout(Duration::from_secs(60)).build()?;
            for file in REQUIRED_FILES.into_iter().chain(OPTIONAL_FILES) {
                let saved = self.download(&http, name, file, &partial.join(file)).await;
                saved.with_context(|| format!("cannot download {file}"))?;
            }
            fs::rename(partial, &folder).await?;
        }
        Ok(folder)
    }

    async fn download(&self, http: &reqwest::Client, name: &str, file: &str, path: &Path) -> Result<()> {
        let mut request = http.get(format!("{}/{name}/resolve/main/{file}", self.endpoint.trim_end_matches('/')));
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose_secret());
        }
        let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
        match response.status() {
            StatusCode::OK => {}
            // Some mirrors answer 403 for a file that does not exist.
            StatusCode::NOT_FOUND | StatusCode::FORBIDDEN if OPTIONAL_FILES.contains(&file) => return Ok(()),
            status if status.is_client_error() => bail!("the hub answered {status}; check the name, and HF_TOKEN"),
            status => bail!("the hub answered {status}"),
        }
        // It draws only on a terminal.
        let bar = ProgressBar::new(response.content_length().unwrap_or(0))
            .with_style(ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")?)
            .with_message(format!("Downloading {name}"))
            .with_finish(ProgressFinish::AndClear);
        fs::create_dir_all(path.parent().unwrap_or(path)).await?;
        let mut output = fs::File::create(path).await?;
        let mut first_byte = None;
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            first_byte = first_byte.or(chunk.first().copied());
            output.write_all(&chunk).await?;
            bar.inc(chunk.len() as u64);
        }
        // Else a proxy's sign-in page would stay in the cache as the model.
        ensure!(!file.ends_with(".json") || first_byte == Some(b'{'), "the answer is not JSON; is a proxy in the way?");
        output.flush().await?;
        Ok(output.sync_all().await?)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    };

    use axum::{Router, http::HeaderMap, http::Uri};

    use super::*;

    #[tokio::test]
    async fn a_failed_download_leaves_no_model_and_a_finished_one_needs_no_hub() {
        let has_weights = Arc::new(AtomicBool::new(false));
        let serving = has_weights.clone();
        let answer = move |uri: Uri, headers: HeaderMap| async move {
            let status = match uri.path().strip_prefix("/acme/tiny/resolve/main/") {
                _ if headers["authorization"] != "Bearer secret" => StatusCode::UNAUTHORIZED,
                Some("model.safetensors") if !serving.load(SeqCst) => StatusCode::BAD_GATEWAY,
                Some(file) if REQUIRED_FILES.contains(&file) => StatusCode::OK,
                _ => StatusCode::NOT_FOUND,
            };
            (status, "{}")
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        let cache = tempfile::tempdir().unwrap();
        let online = Hub { endpoint, token: Some("secret".into()), offline: false, cache: cache.path().into() };
        let offline = Hub { endpoint: String::new(), token: None, offline: true, cache: cache.path().into() };

        let error = format!("{:#}", online.fetch("acme/tiny").await.unwrap_err());
        assert!(error.contains("model.safetensors") && error.contains("502"), "{error}");
        assert!(offline.fetch("acme/tiny").await.unwrap_err().to_string().contains("HF_HUB_OFFLINE"));

        has_weights.store(true, SeqCst);
        let (first, second) = tokio::join!(online.fetch("acme/tiny"), online.fetch("acme/tiny"));
        let folder = offline.fetch("acme/tiny").await.unwrap();
        assert_eq!([first.unwrap(), second.unwrap()], [folder.clone(), folder.clone()]);
        assert!(REQUIRED_FILES.iter().all(|file| folder.join(file).is_file()));
    }
}
