//! Names, settings and prices.

use legwork_model::{Price, Usage};

use crate::models;

const KEYS: [(&str, &str); 2] = [("ANTHROPIC_API_KEY", "a"), ("OPENAI_API_KEY", "o")];

fn price(config: &str, name: &str) -> Option<Price> {
    models(config, &KEYS).unwrap().resolve(name).unwrap().price()
}

#[test]
fn the_default_model_follows_the_keys() {
    assert_eq!(models("", &KEYS).unwrap().default_model(), Some("anthropic/claude-sonnet-5-6"));
    assert_eq!(models("", &KEYS[1..]).unwrap().default_model(), Some("openai/gpt-6.2-sol"));
    let keyless = models("", &[]).unwrap();
    for (name, hint) in [
        ("", "--model offline"),
        ("openai/gpt-6-luna", "OPENAI_API_KEY"),
        ("gpt-6-luna", "PROVIDER/NAME"),
        ("antropic/claude", "anthropic, ollama, openai"),
    ] {
        assert!(keyless.resolve(name).unwrap_err().contains(hint), "{name}");
    }
}

#[test]
fn a_mistake_in_the_settings_names_its_field() {
    for (config, hint) in [
        ("[providers.mine]", "base_url is required"),
        ("[providers.mine]\nbase_url = 'localhost:8000'", "http://"),
        ("[providers.ollama]\nidle_timeout = 'soon'", "idle_timeout"),
        ("[providers.openai]\napi_key_env = 'sk-secret'", "not the key"),
        ("[models.'openai/new']\ninput = 1", "both input and output"),
        ("[models.'openai/new']\ninput = nan\noutput = 1", "input must be"),
        ("[models.'nobody/new']", "no configured provider"),
    ] {
        let message = format!("{:#}", models(config, &[]).err().unwrap());
        assert!(message.contains(hint) && !message.contains("sk-secret"), "{message}");
    }
}

#[test]
fn prices_are_known_free_or_unknown() {
    let sol = price("", "openai/gpt-6.2-sol");
    assert!(sol.is_some() && price("", "openai/gpt-6.2-sol-2026-11-30") == sol);
    assert_eq!(price("", "anthropic/claude-opus-5-6-20261201"), price("", "anthropic/claude-opus-5-6"));
    assert_eq!(price("", "openai/gpt-6.2-sol-pro"), None);
    assert_eq!([price("", "offline"), price("", "ollama/qwen3:8b")], [Some(Price::FREE); 2]);
    let added = price("[models.'openai/new']\ninput = 0.075\noutput = 3", "openai/new").unwrap();
    assert_eq!(added.cost(&Usage { input_tokens: 1_000, output_tokens: 10, ..Usage::default() }), 75_000 + 30_000);
    assert_eq!(serde_json::from_str::<Price>(&serde_json::to_string(&added).unwrap()).unwrap(), added);
}

#[test]
fn cost_counts_the_cache_and_long_input_and_stays_under_the_worst_case() {
    let sol = price("", "openai/gpt-6.2-sol").unwrap();
    let usage = |input_tokens, cache_read_tokens, cache_write_tokens| Usage {
        input_tokens,
        cache_read_tokens,
        cache_write_tokens,
        output_tokens: 100,
        web_searches: 0,
    };
    assert_eq!(sol.cost(&usage(1_000, 600, 300)), 100 * 2_000 + 600 * 100 + 300 * 2_500 + 100 * 10_000);
    assert_eq!(sol.cost(&usage(272_000, 0, 0)), 272_000 * 2_000 + 100 * 10_000);
    assert_eq!(sol.cost(&usage(272_001, 0, 0)), 272_001 * 4_000 + 100 * 15_000);
    assert_eq!(sol.worst_case(1_000, 100, true), sol.cost(&Usage { web_searches: 5, ..usage(1_000, 0, 1_000) }));
    assert!(sol.cost(&usage(u64::MAX, u64::MAX, u64::MAX)) > 0);
}
