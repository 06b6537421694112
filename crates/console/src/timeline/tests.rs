use legwork_proto::task::run_event::{TextDelta, ToolResult};
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

/// The timeline as the script keeps it.
#[derive(Debug, Default, PartialEq)]
struct Page(Vec<(String, String)>);

impl Page {
    fn show(&mut self, timeline: &mut Timeline, events: &[RunEvent]) {
        events.iter().for_each(|event| timeline.apply(event.clone()));
        for patch in timeline.take_patches().unwrap() {
            match patch {
                Patch::Put { id, html } => match self.0.iter_mut().find(|(shown, _)| *shown == id) {
                    Some(entry) => entry.1 = html,
                    None => self.0.push((id, html)),
                },
                Patch::Append { id, text } => {
                    let (_, html) = self.0.iter_mut().find(|(shown, _)| *shown == id).unwrap();
                    html.insert_str(html.rfind("</p>").unwrap(), &text);
                }
            }
        }
    }

    fn of(events: &[RunEvent]) -> Self {
        let mut page = Self::default();
        page.show(&mut Timeline::new("r", 0), events);
        page
    }
}

/// Each step is a model call of some deltas, then some tool calls side by side or, with none, a discarded attempt.
fn journal(steps: &[(usize, usize)]) -> Vec<RunEvent> {
    let mut kinds = Vec::new();
    for &(deltas, calls) in steps {
        kinds.push(Kind::ModelRequest(ModelRequest::default()));
        kinds.extend((0..deltas).map(|n| Kind::TextDelta(TextDelta { text: format!("固{n}"), role: 1 })));
        kinds.push(match calls {
            0 => Kind::AttemptDiscarded(AttemptDiscarded::default()),
            _ => Kind::ModelReply(ModelReply { text: "**done**".into(), ..Default::default() }),
        });
        let ids = || (0..calls).map(|n| format!("call{n}"));
        kinds.extend(ids().map(|id| Kind::ToolCall(ToolCall { id, ..Default::default() })));
        kinds.extend(ids().map(|id| Kind::ToolResult(ToolResult { output: id.clone(), id, ..Default::default() })));
    }
    (1..).zip(kinds).map(|(sequence, kind)| RunEvent { sequence, time: None, round: 1, kind: Some(kind) }).collect()
}

#[test]
fn deltas_merge_and_a_discarded_attempt_is_voided() {
    let events = journal(&[(2, 0), (2, 1)]);
    assert!(Page::of(&events[..3]).0[0].1.contains("固0固1"));
    let Page(entries) = Page::of(&events);
    assert_eq!(entries.len(), 3);
    assert!(entries[0].1.contains("<del>固0固1</del>"), "{}", entries[0].1);
    assert!(entries[1].1.contains("<strong>done</strong>") && !entries[1].1.contains('固'));
    assert!(entries[2].1.contains("call0"));
}

#[test]
fn a_run_that_ends_during_a_call_is_not_still_writing() {
    let mut events = journal(&[(1, 0)]);
    events[2].kind = Some(Kind::Ended(Default::default()));
    assert!(Page::of(&events[..2]).0[0].1.contains("is writing"));
    assert!(Page::of(&events).0[0].1.contains("the run ended during this call"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn batches_and_reconnections_leave_the_same_page(
        steps in prop::collection::vec((0..5usize, 0..4usize), 1..6),
        batches in prop::collection::vec((1..6usize, any::<bool>()), 1..20),
    ) {
        let events = journal(&steps);
        let (mut page, mut timeline, mut next, mut furthest) = (Page::default(), Timeline::new("r", 0), 0, 0);
        for (size, reconnect) in batches {
            let end = events.len().min(next + size);
            page.show(&mut timeline, &events[next..end]);
            (next, furthest) = (end, furthest.max(end));
            if reconnect {
                next = timeline.resume_after() as usize;
                timeline = Timeline::new("r", next as i64);
            }
        }
        page.show(&mut timeline, &events[next..furthest]);
        prop_assert_eq!(page, Page::of(&events[..furthest]));
    }
}
