//! The offline model, with a list standing in for memory: each recall returns all of it, newest first.

use legwork_model::{Model, ModelError, Request, ToolSpec, Turn};
use serde_json::Value;

use crate::{append, models, request};

const RESEARCH: [&str; 4] = ["recall_memories", "read_memory", "store_finding", "complete_task"];
const TASK: &str =
    "# Kettles\n\nWhat does a kettle\ncost? Who flies zeppelins?\n\n---\nPriority: medium\nIs this asked?";
const NOTES: [&str; 2] = ["Shop › Prices:\nA kettle costs 40 euros. See [#m_other].", "The office closes at six."];

fn offline() -> Model {
    models("", &[]).unwrap().resolve("offline").unwrap()
}

fn specs<'a>(names: &[&'a str]) -> Vec<ToolSpec<'a>> {
    names.iter().map(|name| ToolSpec { name, description: "", schema: "{}" }).collect()
}

fn recall(memory: &[String], facts_only: bool) -> String {
    let kept = memory.iter().enumerate().rev().filter(|(_, text)| !(facts_only && text.starts_with("Offline")));
    let hits = kept.take(20).map(|(id, text)| format!("[#m_{id}] (semantic, 2027-01-02, notes (old).md) {text}"));
    hits.collect::<Vec<_>>().join("\n\n")
}

/// Without `memory`, recall fails.
async fn run(task: &str, tools: &[&str], mut memory: Option<&mut Vec<String>>) -> Result<String, ModelError> {
    let (specs, mut turns) = (specs(tools), vec![Turn::User(task.into())]);
    for _ in 0..8 {
        let reply = offline().call(&Request { tools: &specs, ..request(&turns) }, &mut |_| ()).await?;
        let mut result = reply.calls.is_empty().then(|| reply.text.clone());
        append(&mut turns, reply, |name, arguments| {
            assert!(tools.contains(&name), "{name} was not given");
            let (arguments, memory) =
                (serde_json::from_str::<Value>(arguments).unwrap(), memory.as_mut().ok_or("Down.")?);
            let text = |field: &str| arguments[field].as_str().unwrap().to_owned();
            match name {
                "recall_memories" => return Ok(recall(memory, arguments["types"].is_array())),
                "read_memory" => {
                    return Ok(format!("[#…] (…)\n\n{}", memory[text("id")[2..].parse::<usize>().unwrap()]));
                }
                "store_finding" => memory.push(text("content")),
                _ => result = Some(text("result")),
            }
            Ok("Done.".into())
        });
        if let Some(result) = result {
            return Ok(result);
        }
    }
    panic!("it did not finish");
}

#[tokio::test]
async fn it_quotes_what_it_found_and_names_what_it_did_not() {
    for tools in [&RESEARCH[..], &RESEARCH[..3], &RESEARCH[..1]] {
        let mut memory = NOTES.map(String::from).to_vec();
        let report = run(TASK, tools, Some(&mut memory)).await.unwrap();
        assert!(report.starts_with("# Kettles") && report.contains("no language model"));
        let (_, found) = report.split_once("## ").unwrap();
        assert_eq!(
            found,
            "What does a kettle cost?\n\n- **Prices:** A kettle costs 40 euros. See [m_other]. [#m_0] (notes (old).md)\n\n\
             ## Nothing was found in memory for\n\n- Who flies zeppelins?"
        );
        assert_eq!(memory.len(), if tools.contains(&"store_finding") { 3 } else { 2 });
    }
}

#[tokio::test]
async fn its_own_findings_never_crowd_out_the_notes_but_other_tasks_recall_them() {
    let mut memory = NOTES.map(String::from).to_vec();
    let first = run(TASK, &RESEARCH, Some(&mut memory)).await.unwrap();
    for _ in 0..25 {
        assert_eq!(run(TASK, &RESEARCH, Some(&mut memory)).await.unwrap(), first);
    }
    let other = run("# Kettle prices", &RESEARCH, Some(&mut memory)).await.unwrap();
    assert!(other.contains("[#m_0]") && other.contains("## Earlier findings\n\n- Kettles [#m_27]"), "{other}");
}

#[tokio::test]
async fn empty_memory_is_said_and_broken_memory_is_a_failure() {
    let mut memory = Vec::new();
    assert!(run(TASK, &RESEARCH, Some(&mut memory)).await.unwrap().contains("Nothing was found"));
    assert!(memory.is_empty());
    assert!(run(TASK, &RESEARCH, None).await.unwrap_err().message.contains("Down."));
}

#[tokio::test]
async fn as_a_reviewer_it_checks_citations() {
    let memories = "<memories>\n[#m_1] A kettle costs 40.\n\n[#m_2] (There is no such memory.)\n</memories>";
    for (output, satisfied) in [
        ("Kettles cost 40 [#m_1].", true),
        ("Nothing was found in memory.", true),
        ("Zeppelins fly [#m_1].", false),
        ("From memory [#m_2].", false),
        ("Kettles cost 40.", false),
    ] {
        let turns = [Turn::User(format!("<task>\n# Kettles\n</task>\n\n<output>\n{output}\n</output>\n\n{memories}"))];
        let reply =
            offline().call(&Request { tools: &specs(&["submit_review"]), ..request(&turns) }, &mut |_| ()).await;
        let verdict: Value = serde_json::from_str(&reply.unwrap().calls[0].arguments).unwrap();
        assert_eq!(verdict["satisfied"], satisfied, "{output}");
    }
}
