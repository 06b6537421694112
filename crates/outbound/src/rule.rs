//! The outbound rule: public addresses only, unless the operator allowed the host.

use std::{
    collections::HashSet,
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use anyhow::Context;
use reqwest::dns::{Name, Resolve, Resolving};
use url::{Host, Url};

use crate::address::is_public;

#[derive(Debug, thiserror::Error)]
#[error("points to {0}, which is not a public address; the operator can allow it with --allow-private-host")]
pub struct Refused(String);

#[derive(Clone)]
pub struct Rule {
    allowed: Arc<HashSet<Host>>,
}

impl Rule {
    pub fn new(allowed_hosts: &[String]) -> anyhow::Result<Self> {
        let parse = |given: &String| {
            let host = given.trim().trim_end_matches('.');
            let parsed = host.parse().map(Host::Ipv6).or_else(|_| Host::parse(host)).ok();
            parsed.filter(|_| !host.contains('*')).with_context(|| {
                format!("--allow-private-host {given:?} must be one name or IP address, with no scheme, port or path")
            })
        };
        Ok(Self { allowed: Arc::new(allowed_hosts.iter().map(parse).collect::<Result<_, _>>()?) })
    }

    /// Judges what a URL says by itself. Names are judged when they are resolved.
    pub fn check(&self, url: &Url) -> Result<(), String> {
        let host = url.host().filter(|_| matches!(url.scheme(), "http" | "https"));
        let host = host.ok_or("must begin with http:// or https://")?;
        let permitted = match host {
            Host::Ipv4(address) => self.permits_address(address.into()),
            Host::Ipv6(address) => self.permits_address(address.into()),
            Host::Domain(name) => {
                name.trim_end_matches('.').rsplit('.').next() != Some("localhost") || self.allows(name)
            }
        };
        if permitted { Ok(()) } else { Err(Refused(host.to_string()).to_string()) }
    }

    /// Those of a name's addresses that may be connected to.
    fn permitted(&self, name: &str, mut addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Refused> {
        if !self.allows(name) {
            addresses.retain(|address| self.permits_address(address.ip()));
        }
        if addresses.is_empty() { Err(Refused(name.to_owned())) } else { Ok(addresses) }
    }

    fn allows(&self, name: &str) -> bool {
        self.allowed.contains(&Host::Domain(name.trim_end_matches('.').to_owned()))
    }

    fn permits_address(&self, address: IpAddr) -> bool {
        let host = match address {
            IpAddr::V4(address) => Host::Ipv4(address),
            IpAddr::V6(address) => Host::Ipv6(address),
        };
        is_public(address) || self.allowed.contains(&host)
    }
}

/// The client connects to exactly the addresses judged here, so a name cannot change its answer in between.
impl Resolve for Rule {
    fn resolve(&self, name: Name) -> Resolving {
        let rule = self.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            Ok(Box::new(rule.permitted(name.as_str(), found)?.into_iter()) as _)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rule(allowed: &[&str]) -> anyhow::Result<Rule> {
        Rule::new(&allowed.iter().map(ToString::to_string).collect::<Vec<_>>())
    }

    fn passes(rule: &Rule, url: &str) -> bool {
        rule.check(&url.parse().unwrap()).is_ok()
    }

    #[test]
    fn every_spelling_of_a_private_host_is_refused() {
        let rule = rule(&[]).unwrap();
        let hosts = "127.1 2130706433 0x7f.0.0.1 017700000001 [::1] [::ffff:10.0.0.1] LOCALHOST. app.localhost \
                     example.com@10.0.0.1 ①②⑦.0.0.1";
        for host in hosts.split_whitespace() {
            assert!(!passes(&rule, &format!("http://{host}/")), "{host}");
        }
        assert!(!passes(&rule, "file:///notes.txt") && !passes(&rule, "ftp://example.com/"));
        assert!(passes(&rule, "https://example.com/") && passes(&rule, "http://notlocalhost:8080/"));
    }

    #[test]
    fn an_allowed_host_opens_only_itself() {
        let rule = rule(&["10.0.0.7", "::1", "Wiki.Internal."]).unwrap();
        assert!(passes(&rule, "http://10.0.0.7:81/") && passes(&rule, "http://[::1]/"));
        assert!(!passes(&rule, "http://10.0.0.8/"));
        let private = vec!["10.0.0.8:0".parse().unwrap()];
        assert!(rule.permitted("wiki.internal", private.clone()).is_ok());
        assert!(rule.permitted("other.wiki.internal", private).is_err());
    }

    #[test]
    fn a_name_with_mixed_addresses_keeps_the_public_ones() {
        let [private, public] = ["192.168.0.1:0", "1.1.1.1:0"].map(|address| address.parse().unwrap());
        assert_eq!(rule(&[]).unwrap().permitted("example.com", vec![private, public]).unwrap(), [public]);
    }

    #[test]
    fn an_allowed_host_that_could_never_match_is_refused() {
        for host in ["http://wiki", "wiki:8080", "10.0.0.0/8", "*.internal", ""] {
            assert!(rule(&[host]).err().unwrap().to_string().contains("one name or IP address"), "{host}");
        }
    }
}
