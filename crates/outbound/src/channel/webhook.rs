//! Webhooks as Standard Webhooks 1.0 specifies them.

use base64::{Engine, engine::general_purpose::STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::{RequestBuilder, header};
use serde_json::json;
use sha2::Sha256;

use super::{Message, SendError};

const SECRET_PREFIX: &str = "whsec_";

pub fn new_secret() -> String {
    format!("{SECRET_PREFIX}{}", STANDARD.encode(rand::random::<[u8; 32]>()))
}

pub fn signed(request: RequestBuilder, secret: &str, id: &str, message: &Message) -> Result<RequestBuilder, SendError> {
    let body = json!({ "type": message.kind, "timestamp": message.time, "data": message.data }).to_string();
    // The attempt's time, not the event's: receivers refuse an old one as a replay.
    let now = jiff::Timestamp::now().as_second();
    let signature = signature(secret, id, now, &body).ok_or(SendError::permanent("the signing secret is damaged"))?;
    Ok(request
        .header(header::CONTENT_TYPE, "application/json")
        .header("webhook-id", id)
        .header("webhook-timestamp", now)
        .header("webhook-signature", signature)
        .body(body))
}

fn signature(secret: &str, id: &str, timestamp: i64, body: &str) -> Option<String> {
    let key = STANDARD.decode(secret.strip_prefix(SECRET_PREFIX)?).ok()?;
    let mac = Hmac::<Sha256>::new_from_slice(&key).ok()?.chain_update(format!("{id}.{timestamp}.")).chain_update(body);
    Some(format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_that_of_the_reference_libraries_test_vector() {
        let (secret, id) = ("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "msg_p5jXN8AQM9LWM0D4loKWxJek");
        let signature = signature(secret, id, 1_614_265_330, r#"{"test": 2432232314}"#);
        assert_eq!(signature.unwrap(), "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }
}
