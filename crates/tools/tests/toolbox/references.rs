use legwork_tools::{citations, urls_in};
use proptest::prelude::*;

use crate::seeded;

#[test]
fn urls_are_found_as_people_and_programs_write_them() {
    let cases = [
        ("See HTTPS://Example.COM:443/a?b=1#top.", "https://example.com/a?b=1"),
        ("(at https://example.com), then", "https://example.com/"),
        ("[https://example.com/a](https://example.com/a)", "https://example.com/a"),
        ("**https://example.com/Rust_(language)**", "https://example.com/Rust_(language)"),
        (r"[x](https://example.com/Rust_\(language\))", "https://example.com/Rust_(language)"),
        (r#"{"u":"https:\/\/example.com\/?a=1\u0026b=2\nnext"}"#, "https://example.com/?a=1&b=2"),
        ("<http://[2001:db8::1]:81/a[0]>", "http://[2001:db8::1]:81/a[0]"),
        ("见https://example.com/汇率。谢谢", "https://example.com/%E6%B1%87%E7%8E%87"),
        ("https://example.com/?to=https://example.org/", "https://example.com/?to=https://example.org/"),
    ];
    for (text, url) in cases {
        assert_eq!(urls_in(text), [url], "{text}");
    }
    assert!(urls_in("ftp://example.com https:// example.com").is_empty());
}

#[test]
fn citations_are_distinct_and_in_order() {
    assert_eq!(citations("[#m_b][#m_a], [#m_b] [#m_] [#m_…] #m_c [#m_d [#m_e]"), ["m_b", "m_a", "m_e"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_url_found_is_in_normal_form(text in r"(https?://|a\.b|[/#?()\[\] .\\固😀]|\[#m_){0,30}") {
        for found in urls_in(&text) {
            let url = url::Url::parse(&found).unwrap();
            prop_assert_eq!((url.as_str(), url.fragment()), (found.as_str(), None));
        }
    }
}
