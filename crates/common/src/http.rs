//! What every HTTP client shares.

use std::{net::IpAddr, time::Duration};

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{
    ClientBuilder, Url,
    header::{HeaderMap, RETRY_AFTER},
};

const MAX_RETRY_AFTER: Duration = Duration::from_hours(1);

/// Trusts the system's root certificates.
pub fn client() -> ClientBuilder {
    install_crypto();
    reqwest::Client::builder()
        .user_agent(concat!("legwork/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(15))
}

/// For one address that the operator set. What is meant for this machine must not leave it by way of a proxy.
pub fn client_for(url: &Url) -> ClientBuilder {
    match (is_loopback(url.as_str()), url.scheme()) {
        (true, "http") => client().no_proxy().tls_certs_only([]),
        (true, _) => client().no_proxy(),
        (false, _) => client(),
    }
}

pub fn is_loopback(url: &str) -> bool {
    let Ok(url) = Url::parse(url) else { return false };
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// `Retry-After` holds seconds, which some give with a fraction, or a date.
pub fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?;
    let until_date = || Some(DateTimeParser::new().parse_timestamp(value).ok()?.duration_since(now).as_secs_f64());
    wait(value.parse().ok().or_else(until_date)?)
}

/// A wait that a server asked for, within reason.
pub fn wait(seconds: f64) -> Option<Duration> {
    seconds.is_finite().then(|| Duration::from_secs_f64(seconds.clamp(0.0, MAX_RETRY_AFTER.as_secs_f64())))
}

/// Chooses ring for rustls, because it builds with a C compiler alone.
#[allow(deprecated, reason = "ring lacks only post-quantum key exchange")]
pub fn install_crypto() {
    // An error means that it is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_at_most_an_hour() {
        let millis = |value: &str| {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, value.parse().unwrap())]);
            retry_after(&headers, "2027-01-02T08:00:00Z".parse().unwrap()).map(|wait| wait.as_millis())
        };
        assert_eq!(millis("1.5"), Some(1_500));
        assert_eq!(millis("Sat, 02 Jan 2027 08:02:00 GMT"), Some(120_000));
        assert_eq!(millis("99999999"), Some(3_600_000));
        assert_eq!(["-1", "Sat, 02 Jan 2027 07:00:00 GMT"].map(millis), [Some(0); 2]);
        assert_eq!(["NaN", "inf", "soon"].map(millis), [None; 3]);
    }

    #[test]
    fn only_this_machine_counts_as_loopback() {
        for url in ["http://127.0.0.1:1", "https://localhost:1", "http://[::1]:1"] {
            assert!(is_loopback(url), "{url}");
        }
        for url in ["http://192.0.2.1:1", "http://localhost.example:1", "http://127.0.0.1@legwork.example", "nonsense"]
        {
            assert!(!is_loopback(url), "{url}");
        }
    }
}
