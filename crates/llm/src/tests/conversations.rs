use proptest::prelude::*;
use proptest::strategy::ValueTree;

use super::*;

#[tokio::test]
async fn text_is_streamed_and_counted() {
    for provider in Provider::ALL {
        let said = "Déjà vu: 日本語\n\ndata: 🌙";
        let rig = Rig::new(provider, vec![Turn::Say(said.into())]);
        let reply = rig.ask(&question()).await.unwrap();
        assert_eq!((reply.blocks, reply.ending), (vec![text(said)], Ending::Finished));
        assert_eq!(*rig.heard.lock().unwrap(), said);
        assert_eq!(reply.usage, Usage { input: 100, cache_read: 50, cache_write: 0, output: 20 });
        assert_eq!(rig.ledger.settled_tokens(), [Some(170)]);
    }
}

#[tokio::test]
async fn calls_are_joined_answered_and_cached() {
    for provider in Provider::ALL {
        let arguments = [json!({"path": "src/é \"quoted\".rs"}), json!({})];
        let turn = Turn::Calls(arguments.iter().map(|one| ("read".into(), one.clone())).collect());
        let (rig, mut request) = (Rig::new(provider, vec![turn]), question());
        let reply = rig.ask(&request).await.unwrap();
        let received: Vec<&str> = calls(&reply).iter().map(|call| &*call.arguments).collect();
        assert_eq!(received, arguments.map(|one| one.to_string()));

        let results = calls(&reply).into_iter().map(|call| {
            Block::Result(ToolResult {
                id: call.id.clone(),
                text: "content".into(),
                is_error: false,
            })
        });
        let results = Message { role: Role::User, blocks: results.collect() };
        request.messages.extend([Message { role: Role::Assistant, blocks: reply.blocks }, results]);
        let stored = serde_json::from_value(json!(request)).unwrap();
        assert_eq!(rig.ask(&stored).await.unwrap().blocks, [text("Done.")]);
        let sent = rig.fake.requests()[1].to_string();
        let marks = match provider {
            Provider::Anthropic | Provider::Bedrock => 4,
            Provider::OpenRouter => 3,
            _ => 0,
        };
        assert_eq!(sent.matches("\"cache").count(), marks, "{sent}");
        assert!(!sent.contains("not run"));
    }
}

#[tokio::test]
async fn invalid_arguments_arrive_as_written_and_truncated_ones_never() {
    for provider in Provider::ALL {
        let turns =
            vec![Turn::RawCall("read".into(), "{oops".into()), Turn::Truncated("read".into())];
        let rig = Rig::new(provider, turns);
        assert_eq!(calls(&rig.ask(&question()).await.unwrap())[0].arguments, "{oops");
        let reply = rig.ask(&question()).await.unwrap();
        assert_eq!((reply.blocks, reply.ending), (vec![], Ending::Truncated));
    }
}

#[tokio::test]
async fn a_schema_constrains_the_reply() {
    for provider in Provider::ALL {
        let rig = Rig::new(provider, vec![Turn::Say(r#"{"score":1}"#.into())]);
        let properties = json!({"score": {"type": "integer", "minimum": 0}});
        let schema = json!({"type": "object", "properties": properties, "required": ["score"]});
        let output = Some(Schema { name: "verdict".into(), description: String::new(), schema });
        let reply = rig.ask(&Request { output, tools: Vec::new(), ..question() }).await.unwrap();
        assert_eq!(reply.blocks, [text(r#"{"score":1}"#)]);
        let sent = rig.fake.requests()[0].to_string();
        assert!(sent.contains("json_schema"));
        assert!(sent.contains("(minimum: 0)") != sent.contains(r#""strict":true"#), "{sent}");
    }
}

fn any_history() -> impl Strategy<Value = Vec<Message>> {
    let pick = |options: &'static [&str]| prop::sample::select(options).prop_map(String::from);
    let id = || pick(&["", "a", "call_1", "call_2", "functions.read:0"]);
    let words = || pick(&["", " \n", "words"]);
    let call = (id(), pick(&["read", "", "no such.tool"]), pick(&["{}", "", "{oops", "[1]"]));
    let block =
        prop_oneof![
            words().prop_map(Block::Text),
            call.prop_map(|(id, name, arguments)| Block::Call(ToolCall { id, name, arguments })),
            (id(), words(), any::<bool>())
                .prop_map(|(id, text, is_error)| Block::Result(ToolResult { id, text, is_error })),
            Just(Block::Private { model: "another".into(), value: json!(["foreign"]) }),
        ];
    let role = prop::sample::select(&[Role::User, Role::Assistant]);
    let message = (role, prop::collection::vec(block, 0..4));
    prop::collection::vec(message.prop_map(|(role, blocks)| Message { role, blocks }), 0..6)
}

#[tokio::test]
async fn any_history_makes_a_valid_request() {
    let mut runner = prop::test_runner::TestRunner::deterministic();
    for provider in Provider::ALL {
        let rig = Rig::new(provider, Vec::new());
        for round in 0..80 {
            let messages = any_history().new_tree(&mut runner).unwrap().current();
            let rest = if round % 4 == 0 { Request::default() } else { question() };
            let request = Request { messages, ..rest };
            let answer = rig.ask(&request).await;
            assert!(answer.is_ok(), "{answer:?} for {request:?}");
        }
        assert!(!json!(rig.fake.requests()).to_string().contains("foreign"));
    }
}

#[tokio::test]
async fn thinking_is_replayed_to_its_writer() {
    let rig = Rig::new(Provider::Anthropic, Vec::new());
    let value = json!({"type": "thinking", "thinking": "", "signature": "signed"});
    let thought = Block::Private { model: rig.fake.model_name(), value: value.clone() };
    let mut request = question();
    request.messages.push(Message { role: Role::Assistant, blocks: vec![thought, text("So.")] });
    rig.ask(&request).await.unwrap();
    assert_eq!(rig.fake.requests()[0]["messages"][1]["content"][0], value);
}
