//! Cuts text into the terms that keyword search matches.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

const STOP_WORDS: &str = "a about after again all also am an and any are as at be because been before being between \
    both but by can could did do does doing during each for from had has have having he her here hers herself him \
    himself his how i if in into is it its itself just me more most my myself no nor not of on or other our ours she \
    should so some such than that the their theirs them themselves then there these they this those through to too us \
    very was we were what when where which while who whom whose why will with would you your yours yourself \
    的 了 是 在 和 我 你 吗 呢";

/// Common English forms that a stemmer does not connect.
const IRREGULAR: &str = "\
    become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught \
    choose:chose,chosen come:came draw:drew,drawn drink:drank drive:drove,driven eat:ate,eaten fall:fell,fallen \
    feed:fed feel:felt fight:fought find:found fly:flew,flown forget:forgot,forgotten freeze:froze,frozen \
    get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown hear:heard hide:hid,hidden hold:held keep:kept \
    know:knew,known lead:led lend:lent lose:lost make:made mean:meant meet:met pay:paid ride:rode,ridden \
    rise:rose,risen run:ran say:said see:saw,seen seek:sought sell:sold send:sent show:shown shrink:shrank,shrunk \
    sing:sang,sung sit:sat sleep:slept speak:spoke,spoken spend:spent stand:stood steal:stole,stolen swim:swam \
    take:took,taken teach:taught tell:told think:thought throw:threw,thrown understand:understood wear:wore,worn \
    win:won write:wrote,written child:children foot:feet man:men mouse:mice person:people tooth:teeth woman:women";

/// What an apostrophe adds to an English word.
const CLITICS: [&str; 6] = ["s", "m", "d", "ll", "re", "ve"];

/// Characters that join the parts of a name, a path or a number.
const JOINERS: [char; 7] = ['_', '-', '.', '/', ':', '@', '\''];

/// Scripts that do not put spaces between words, or that glue particles to them.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{0e00}'..='\u{0eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3041}'..='\u{30fa}'
        | '\u{30fc}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{323af}')
}

fn is_word_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || !c.is_ascii() && !is_unspaced(c) && (c.is_alphanumeric() || is_combining_mark(c))
}

fn is_stop_word(word: &str) -> bool {
    static SET: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split_whitespace().collect());
    SET.contains(word)
}

/// Drops accents, and the difference between a character's wide, ligature and plain forms.
fn fold(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let plain = text.nfkd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).nfc();
    plain.map(|c| if c == '’' { '\'' } else { c }).collect::<String>().replace('ß', "ss").into()
}

/// Calls `found` with each word in lower case, leaving out stop words.
///
/// An identifier such as `ERR_CONN_4021` comes whole and in parts. Unspaced text comes as characters and their pairs.
pub fn words(text: &str, mut found: impl FnMut(&str)) {
    let text = fold(text);
    let mut rest = &*text;
    while let Some(start) = rest.find(|c| is_word_part(c) || is_unspaced(c)) {
        rest = &rest[start..];
        let unspaced = rest.starts_with(is_unspaced);
        let goes_on = |c: char| if unspaced { is_unspaced(c) } else { is_word_part(c) || JOINERS.contains(&c) };
        let (run, after) = rest.split_at(rest.find(|c| !goes_on(c)).unwrap_or(rest.len()));
        if unspaced {
            characters_and_pairs(run, &mut found)
        } else {
            compound(run, &mut found)
        }
        rest = after;
    }
}

fn characters_and_pairs(run: &str, found: &mut impl FnMut(&str)) {
    let mut previous = None;
    for (start, c) in run.char_indices() {
        let end = start + c.len_utf8();
        // Only a Han character means something by itself.
        let meaningful = matches!(c, '\u{3400}'..='\u{9fff}' | '\u{20000}'..) && !is_stop_word(&run[start..end]);
        if meaningful || run.len() == c.len_utf8() {
            found(&run[start..end]);
        }
        if let Some(previous) = previous.replace(start) {
            found(&run[previous..end]);
        }
    }
}

fn compound(run: &str, found: &mut impl FnMut(&str)) {
    let mut run = run.trim_end_matches(JOINERS);
    match run.rsplit_once('\'') {
        Some((verb, "t")) if verb.ends_with('n') => return,
        Some((word, ending)) if CLITICS.contains(&ending) => run = word,
        _ => {}
    }
    let mut parts = 0;
    for part in run.split(JOINERS).filter(|part| !part.is_empty()) {
        parts += 1;
        let word = part.to_lowercase();
        // "IT" and "WHO" are names.
        if !is_stop_word(&word) || part.len() > 1 && part.bytes().all(|c| c.is_ascii_uppercase()) {
            found(&word);
        }
    }
    if parts > 1 && is_identifier(run) {
        found(&run.to_lowercase());
    }
}

/// Whether a word is a code, a version, a path or an address, which is meant exactly as it is written.
pub fn is_identifier(word: &str) -> bool {
    let has = |class: fn(char) -> bool| word.contains(class);
    let mixed = has(|c| c.is_ascii_digit()) && (has(char::is_alphabetic) || word.matches(JOINERS).count() > 1);
    word.len() >= 4 && (mixed || word.contains(['_', '@', '.']) && has(char::is_alphabetic))
}

/// The term that a word is indexed and searched under.
pub fn stem(word: &str) -> Cow<'_, str> {
    static ENGLISH: LazyLock<Stemmer> = LazyLock::new(|| Stemmer::create(Algorithm::English));
    static PLAIN: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let pairs = |(plain, forms): (_, &'static str)| forms.split(',').map(move |form| (form, plain));
        IRREGULAR.split_whitespace().filter_map(|entry| entry.split_once(':')).flat_map(pairs).collect()
    });
    let word = PLAIN.get(word).copied().unwrap_or(word);
    if word.bytes().all(|c| c.is_ascii_lowercase()) { ENGLISH.stem(word) } else { word.into() }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn terms(text: &str) -> Vec<String> {
        let mut terms = Vec::new();
        words(text, |word| terms.push(stem(word).into_owned()));
        terms
    }

    #[test]
    fn inflection_case_accents_and_width_do_not_matter() {
        assert_eq!(terms("Zürich’s CAFÉS aren't closing, ＡＢＣ bought"), terms("zurich cafe closed abc buys"));
    }

    #[test]
    fn an_identifier_comes_whole_and_in_parts() {
        assert_eq!(terms("See ERR_CONN_4021."), ["see", "err", "conn", "4021", "err_conn_4021"]);
        assert_eq!(terms("well-made"), terms("well made"));
    }

    #[test]
    fn unspaced_text_comes_as_characters_and_pairs() {
        assert_eq!(terms("汇率是usd"), ["汇", "率", "汇率", "率是", "usd"]);
    }

    #[test]
    fn a_stop_word_in_capitals_is_a_name() {
        assert_eq!(terms("who runs IT at the WHO"), ["run", "it", "who"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn terms_are_never_empty_and_spacing_does_not_change_them(a in "\\PC{0,30}", b in "[a-z'_.: 固é-]{0,30}") {
            let joined = terms(&format!("{a} \n {b}"));
            prop_assert!(joined.iter().all(|term| !term.is_empty()));
            prop_assert_eq!(joined, [terms(&a), terms(&b)].concat());
        }
    }
}
