//! Reading a Responses stream.

use serde::Deserialize;
use serde_json::{Map, Value, json, value::RawValue};

use crate::{
    Stop,
    dialect::{OpenAiUsage, Text, is_blank, replayable_name, text_of},
    failure::Failure,
    json,
    stream::{Decoder, Draft},
};

#[derive(Default)]
pub struct Stream {
    items: Vec<Item>,
    /// Why the response is incomplete, if it is.
    incomplete: Option<String>,
}

struct Item {
    index: u64,
    /// An object: the item as it began, and later as it ended.
    fields: Value,
    is_done: bool,
    /// Its text or arguments, from the deltas.
    streamed: String,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: Option<Text<'a>>,
    output_index: Option<u64>,
    delta: Option<Text<'a>>,
    item: Option<Map<String, Value>>,
    response: Option<Response>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
struct Response {
    status: Option<String>,
    usage: Option<OpenAiUsage>,
    incomplete_details: Option<Value>,
}

impl Decoder for Stream {
    fn event(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        if data == "[DONE]" {
            return Ok(());
        }
        let event: Event = serde_json::from_str(data)?;
        let (kind, piece) = (text_of(&event.kind), text_of(&event.delta));
        let response = event.response.unwrap_or_default();
        if let Some(usage) = response.usage {
            usage.copy_to(&mut draft.usage);
        }
        if event.error.is_some() || matches!(kind, "error" | "response.failed") {
            return Err(Failure::from_event(data));
        }
        match kind {
            "response.output_item.added" => {
                draft.count_other(data.len())?;
                draft.end_paragraph();
                let index = event.output_index.unwrap_or(self.items.len() as u64);
                self.item(Some(index), draft)?.fields = event.item.unwrap_or_default().into();
            }
            "response.output_text.delta" => {
                draft.say(piece)?;
                self.item(event.output_index, draft)?.streamed.push_str(piece);
            }
            "response.function_call_arguments.delta" => {
                draft.count_arguments(piece.len())?;
                self.item(event.output_index, draft)?.streamed.push_str(piece);
            }
            "response.output_item.done" => {
                draft.count_other(data.len())?;
                self.item(event.output_index, draft)?.end(event.item.unwrap_or_default().into(), draft)?;
            }
            "response.completed" | "response.incomplete" => {
                let status = response.status.as_deref().unwrap_or(kind.trim_start_matches("response."));
                if status != "completed" {
                    let details = response.incomplete_details.unwrap_or_default();
                    self.incomplete = Some(details["reason"].as_str().unwrap_or(status).to_owned());
                }
                draft.is_whole = true;
            }
            _ => {}
        }
        Ok(())
    }

    fn finish(self: Box<Self>, draft: &mut Draft) -> Result<(Stop, String), Failure> {
        if !draft.is_whole {
            return Err(Failure::cut());
        }
        let refusal = self.items.iter().flat_map(|item| each(&item.fields["content"])).find_map(|part| {
            (part["type"] == "refusal").then(|| part["refusal"].as_str().unwrap_or_default().to_owned())
        });
        let stop = match (self.incomplete.as_deref(), refusal) {
            (_, Some(why)) => Stop::Refused(why),
            (None, _) => Stop::Finished,
            (Some("max_output_tokens" | "max_tokens"), _) => Stop::OutputLimit,
            (Some("content_filter"), _) => Stop::Refused(String::new()),
            (Some(other), _) => return Err(Failure::unknown_stop(other)),
        };
        let mut items = Vec::with_capacity(self.items.len());
        for item in self.items {
            items.extend(item.finish(draft)?);
        }
        // The API refuses reasoning that led to nothing.
        while items.pop_if(|item| item["type"] == "reasoning").is_some() {}
        Ok((stop, serde_json::to_string(&items)?))
    }
}

impl Stream {
    /// The item at `index`, or the newest where a server gives none.
    fn item(&mut self, index: Option<u64>, draft: &Draft) -> Result<&mut Item, Failure> {
        if let Some(at) = self.items.iter().rposition(|item| index.is_none_or(|index| item.index == index)) {
            return Ok(&mut self.items[at]);
        }
        draft.check_parts(self.items.len())?;
        let fields = json!({"type": "message"});
        Ok(self.items.push_mut(Item { index: index.unwrap_or(0), fields, is_done: false, streamed: String::new() }))
    }
}

impl Item {
    fn end(&mut self, fields: Value, draft: &mut Draft) -> Result<(), Failure> {
        match fields["type"].as_str().unwrap_or_default() {
            "message" => {
                let had_deltas = !self.streamed.is_empty();
                for part in each(&fields["content"]) {
                    if let (false, Some(text)) = (had_deltas, part["text"].as_str()) {
                        draft.say(text)?;
                        self.streamed.push_str(text);
                    }
                    each(&part["annotations"]).for_each(|page| draft.source(page, true));
                }
            }
            "function_call" => {
                if let Some(arguments) = fields["arguments"].as_str().filter(|arguments| !arguments.is_empty()) {
                    draft.count_arguments(arguments.len().saturating_sub(self.streamed.len()))?;
                    arguments.clone_into(&mut self.streamed);
                }
            }
            "web_search_call" => {
                let action = &fields["action"];
                // Opening a page or looking in it has no fee.
                draft.usage.web_searches += u64::from(action["type"].as_str().is_none_or(|kind| kind == "search"));
                each(&action["sources"]).chain([action]).for_each(|page| draft.source(page, false));
            }
            _ => {}
        }
        (self.fields, self.is_done) = (fields, true);
        Ok(())
    }

    /// `None` for an item that the API gives but would refuse.
    fn finish(self, draft: &mut Draft) -> Result<Option<Value>, Failure> {
        let Self { mut fields, streamed, is_done, .. } = self;
        let text = |name: &str| fields[name].as_str().unwrap_or_default();
        Ok(match text("type") {
            "function_call" => {
                let call = draft.call(text("call_id"), text("name"), &streamed)?;
                fields["call_id"] = call.id.as_str().into();
                fields["name"] = replayable_name(&call.name).into();
                fields["arguments"] = json::object_or_empty(&call.arguments).into();
                Some(fields)
            }
            "web_search_call" if is_done => {
                // The sources are given on request, but are an unknown parameter in an input.
                if let Some(action) = fields.get_mut("action").and_then(Value::as_object_mut) {
                    action.shift_remove("sources");
                }
                Some(fields)
            }
            "message" if is_blank(&streamed) => None,
            "message" if !is_done => Some(json!({"role": "assistant", "content": streamed})),
            "reasoning" if text("encrypted_content").is_empty() => None,
            _ => is_done.then_some(fields),
        })
    }
}

fn each(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}
