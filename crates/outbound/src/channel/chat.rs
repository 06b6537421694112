//! Slack and Discord messages. Their text comes from a model, so it must not notify anyone, and link previews are
//! off: a preview would fetch a URL that the model composed.

use serde_json::{Value, json};

use super::{Message, mrkdwn};

/// Slack drops what is beyond this, without a word.
const SLACK_LIMIT: usize = 40_000;
/// Discord refuses a longer message.
const DISCORD_LIMIT: usize = 2_000;
const DISCORD_SUPPRESS_EMBEDS: u32 = 1 << 2;

const CUT_NOTE: &str = "…\n\n(Cut to fit this channel. The run has the whole text.)";

pub fn slack(message: &Message) -> Value {
    // With these three escaped, no `<!channel>`, `<@user>` or disguised link can form.
    let escaped = compose(&message.headline, "*", &mrkdwn::from_markdown(&message.text))
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    json!({ "text": fit(escaped, SLACK_LIMIT), "link_names": false, "unfurl_links": false, "unfurl_media": false })
}

pub fn discord(message: &Message) -> Value {
    let content = fit(compose(&message.headline, "**", &message.text), DISCORD_LIMIT);
    json!({ "content": content, "allowed_mentions": { "parse": [] }, "flags": DISCORD_SUPPRESS_EMBEDS })
}

fn compose(headline: &str, bold: &str, body: &str) -> String {
    let headline = legwork_common::text::one_line(headline);
    let headline = if headline.is_empty() { headline } else { format!("{bold}{headline}{bold}") };
    let text = format!("{headline}\n\n{body}").trim().to_owned();
    // Servers that imitate Slack's webhooks, such as Mattermost, act on these as plain words.
    let words = ["all", "channel", "everyone", "here"];
    words.iter().fold(text, |text, word| text.replace(&format!("@{word}"), &format!("@\u{200b}{word}")))
}

/// Counts UTF-16 units, the strictest reading of "characters".
fn fit(text: String, limit: usize) -> String {
    if text.encode_utf16().count() <= limit {
        return text;
    }
    let mut room = limit - CUT_NOTE.encode_utf16().count();
    let fits = |c: &char| room.checked_sub(c.len_utf16()).map(|left| room = left).is_some();
    text.chars().take_while(fits).chain(CUT_NOTE.chars()).collect()
}
