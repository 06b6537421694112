//! Reading a Chat Completions stream.

use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::request::{Assistant, Call};
use crate::{
    Stop,
    dialect::{OpenAiUsage, Text, is_blank, text_of},
    failure::Failure,
    stream::{Decoder, Draft},
};

#[derive(Default)]
pub struct Stream {
    calls: Vec<PartialCall>,
    reasoning_content: String,
    reasoning_details: Vec<Value>,
    refusal: String,
    finish_reason: String,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    extra_content: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Chunk<'a> {
    choices: Option<Vec<Choice<'a>>>,
    usage: Option<OpenAiUsage>,
    error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a")]
struct Choice<'a> {
    delta: Option<Delta<'a>>,
    finish_reason: Option<String>,
    error: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
struct Delta<'a> {
    content: Option<Text<'a>>,
    refusal: Option<Text<'a>>,
    reasoning_content: Option<Text<'a>>,
    reasoning_details: Option<Vec<Map<String, Value>>>,
    tool_calls: Option<Vec<Fragment<'a>>>,
    /// The single call of the older API.
    function_call: Option<Function<'a>>,
    annotations: Option<Vec<Value>>,
}

#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
struct Fragment<'a> {
    index: Option<u64>,
    id: Option<Text<'a>>,
    function: Option<Function<'a>>,
    extra_content: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(bound = "'de: 'a")]
struct Function<'a> {
    name: Option<Text<'a>>,
    arguments: Option<Text<'a>>,
}

impl Decoder for Stream {
    fn event(&mut self, data: &str, draft: &mut Draft) -> Result<(), Failure> {
        if data == "[DONE]" {
            draft.is_whole = true;
            return Ok(());
        }
        let chunk: Chunk = serde_json::from_str(data)?;
        if let Some(usage) = chunk.usage {
            usage.copy_to(&mut draft.usage);
        }
        let choice = chunk.choices.into_iter().flatten().next();
        if chunk.error.is_some() || choice.as_ref().is_some_and(|choice| choice.error.is_some()) {
            return Err(Failure::from_event(data));
        }
        let Some(choice) = choice else { return Ok(()) };
        if let Some(reason) = choice.finish_reason.filter(|reason| !reason.is_empty()) {
            self.finish_reason = reason;
        }
        self.extend(choice.delta.unwrap_or_default(), draft)
    }

    /// The finish reason marks a whole reply, since not every server ends with `[DONE]`.
    fn finish(self: Box<Self>, draft: &mut Draft) -> Result<(Stop, String), Failure> {
        let stop = match self.finish_reason.as_str() {
            "" => return Err(Failure::cut()),
            _ if !self.refusal.is_empty() => Stop::Refused(self.refusal),
            "stop" => Stop::Finished,
            "tool_calls" | "function_call" => Stop::ToolUse,
            "length" => Stop::OutputLimit,
            "content_filter" => Stop::Refused(String::new()),
            reason @ ("error" | "abort") => return Err(Failure::passing(format!("the reply stopped with {reason:?}"))),
            other => return Err(Failure::unknown_stop(other)),
        };
        let mut calls = Vec::with_capacity(self.calls.len());
        for call in &self.calls {
            calls.push(draft.call(&call.id, &call.name, &call.arguments)?.clone());
        }
        let extras = self.calls.iter().map(|call| call.extra_content.as_deref());
        let message = Assistant {
            content: Some(draft.text()).filter(|text| !is_blank(text)),
            tool_calls: calls.iter().zip(extras).map(|(call, extra)| Call::new(call, extra)).collect(),
            reasoning_content: &self.reasoning_content,
            reasoning_details: &self.reasoning_details,
        };
        let is_empty = message.content.is_none() && message.tool_calls.is_empty();
        Ok((stop, serde_json::to_string((!is_empty).then_some(message).as_slice())?))
    }
}

impl Stream {
    fn extend(&mut self, delta: Delta, draft: &mut Draft) -> Result<(), Failure> {
        draft.say(text_of(&delta.content))?;
        let (refusal, reasoning) = (text_of(&delta.refusal), text_of(&delta.reasoning_content));
        draft.count_other(refusal.len() + reasoning.len())?;
        self.refusal.push_str(refusal);
        self.reasoning_content.push_str(reasoning);
        for detail in delta.reasoning_details.into_iter().flatten() {
            self.add_detail(detail, draft)?;
        }
        let older = delta.function_call.map(|call| Fragment { function: Some(call), ..Fragment::default() });
        for fragment in delta.tool_calls.into_iter().flatten().chain(older) {
            self.add_fragment(fragment, draft)?;
        }
        for annotation in delta.annotations.into_iter().flatten() {
            draft.source(&annotation["url_citation"], true);
        }
        Ok(())
    }

    fn add_fragment(&mut self, fragment: Fragment, draft: &mut Draft) -> Result<(), Failure> {
        let function = fragment.function.unwrap_or_default();
        let (id, name, arguments) = (text_of(&fragment.id), text_of(&function.name), text_of(&function.arguments));
        if [id, name, arguments].iter().all(|part| part.is_empty()) && fragment.extra_content.is_none() {
            return Ok(());
        }
        draft.count_arguments(arguments.len())?;
        draft.count_other(id.len() + name.len() + fragment.extra_content.map_or(0, |extra| extra.get().len()))?;

        // Some servers give no index, or 0 for every call. A name then begins a call, unless it is only being repeated.
        let begins_another = |call: &PartialCall| {
            let follows_whole = || arguments.starts_with('{') && call.arguments.ends_with('}');
            let is_other = if id.is_empty() { fragment.index.is_none() || follows_whole() } else { id != call.id };
            !name.is_empty() && !call.name.is_empty() && is_other
        };
        let same_index = self.calls.iter().rposition(|call| fragment.index.is_none() || call.index == fragment.index);
        let call = match same_index.filter(|&at| !begins_another(&self.calls[at])) {
            Some(at) => &mut self.calls[at],
            None => {
                draft.check_parts(self.calls.len())?;
                self.calls.push_mut(PartialCall { index: fragment.index, ..PartialCall::default() })
            }
        };
        for (field, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(given);
            }
        }
        call.arguments.push_str(arguments);
        if let Some(extra) = fragment.extra_content {
            call.extra_content = Some(extra.to_owned());
        }
        Ok(())
    }

    /// OpenRouter streams one piece of reasoning as many details, and wants it back whole, with its signature.
    fn add_detail(&mut self, detail: Map<String, Value>, draft: &mut Draft) -> Result<(), Failure> {
        const STREAMED: [&str; 3] = ["text", "summary", "signature"];
        draft.count_other(detail.values().map(|value| value.as_str().map_or(8, str::len)).sum())?;
        let continues = |last: &&mut Map<String, Value>| {
            !detail.contains_key("data") && ["type", "index"].iter().all(|&key| last.get(key) == detail.get(key))
        };
        let Some(last) = self.reasoning_details.last_mut().and_then(Value::as_object_mut).filter(continues) else {
            draft.check_parts(self.reasoning_details.len())?;
            self.reasoning_details.push(detail.into());
            return Ok(());
        };
        for (key, value) in detail {
            let is_streamed = STREAMED.contains(&key.as_str());
            match (last.entry(key).or_insert(Value::Null), value) {
                (Value::String(so_far), Value::String(piece)) if is_streamed => so_far.push_str(&piece),
                (unset @ Value::Null, value) => *unset = value,
                _ => {}
            }
        }
        Ok(())
    }
}
