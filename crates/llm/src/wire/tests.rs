//! Streams that the fake does not send.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::fake::answers::frame;
use crate::history::Ids;
use crate::{Block, Ending, ToolCall};

fn finish(provider: Provider, bytes: &[u8]) -> (Vec<Block>, Ending) {
    let mut reader = Reader::new(provider);
    reader.feed(bytes, &|_| {}).unwrap();
    reader.draft.finish("m", Ids::default()).unwrap()
}

fn events(events: &[Value]) -> Vec<u8> {
    events.iter().flat_map(|event| format!("data: {event}\n\n").into_bytes()).collect()
}

fn private(value: Value) -> Vec<Block> {
    vec![Block::Private { model: "m".into(), value }]
}

#[test]
fn thinking_is_put_together_with_its_signature() {
    let start = json!({"type": "thinking", "thinking": ""});
    let delta = |delta| json!({"type": "content_block_delta", "index": 0, "delta": delta});
    let stream = events(&[
        json!({"type": "content_block_start", "content_block": start}),
        json!({"type": "something_new"}),
        delta(json!({"type": "signature_delta", "signature": "s"})),
        json!({"type": "message_delta", "delta": {"stop_reason": "refusal"}}),
    ]);
    let thought = json!({"type": "thinking", "thinking": "", "signature": "s"});
    assert_eq!(finish(Provider::Anthropic, &stream), (private(thought), Ending::Refused));

    let stream =
        [json!({"text": "a"}), json!({"text": "b"}), json!({"signature": "s"})].map(|piece| {
            frame("event", "contentBlockDelta", &json!({"delta": {"reasoningContent": piece}}))
        });
    let thought = json!({"reasoningText": {"text": "ab", "signature": "s"}});
    assert_eq!(finish(Provider::Bedrock, &stream.concat()).0, private(thought));

    let stream = [("text", "a"), ("text", "b"), ("signature", "s")].map(|(field, piece)| {
        let details = json!([{"type": "reasoning.text", field: piece}]);
        json!({"choices": [{"delta": {"reasoning_details": details}}]})
    });
    let thought = json!([{"type": "reasoning.text", "text": "ab", "signature": "s"}]);
    assert_eq!(finish(Provider::OpenRouter, &events(&stream)).0, private(thought));
}

#[test]
fn calls_with_no_index_or_id_are_told_apart() {
    let stream = [("read", "{\"a\""), ("read", ":1}"), ("read", "{}")].map(|(name, arguments)| {
        let fragment = json!({"function": {"name": name, "arguments": arguments}});
        json!({"choices": [{"delta": {"tool_calls": [fragment]}}]})
    });
    let calls = [("call_1", "{\"a\":1}"), ("call_2", "{}")].map(|(id, arguments)| {
        Block::Call(ToolCall { id: id.into(), name: "read".into(), arguments: arguments.into() })
    });
    assert_eq!(finish(Provider::Compatible, &events(&stream)).0, calls);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn events_survive_any_chunking(
        texts in prop::collection::vec("[a é🌙:]{0,9}", 0..5),
        end in "\n|\r|\r\n",
        size in 1..20usize,
    ) {
        let stream: String =
            texts.iter().map(|text| format!(":{end}event: e{end}data: {text}{end}{end}")).collect();
        let mut reader = Reader::new(Provider::OpenAi);
        let read: Vec<_> = stream.as_bytes().chunks(size).flat_map(|c| reader.events(c)).collect();
        prop_assert_eq!(read, texts);
    }

    #[test]
    fn frames_survive_any_chunking_and_no_damage(
        kinds in prop::collection::vec("[a-z]{0,9}", 1..4),
        size in 1..200usize,
        damaged in any::<prop::sample::Index>(),
    ) {
        let mut stream: Vec<u8> = kinds.iter().flat_map(|k| frame("event", k, &json!(k))).collect();
        let mut reader = Reader::new(Provider::Bedrock);
        let read = stream.chunks(size).flat_map(|chunk| reader.frames(chunk).unwrap());
        let read = Vec::from_iter(read.map(|f| bedrock::header(&f, ":event-type").to_owned()));
        prop_assert_eq!(&read, &kinds);
        *damaged.get_mut(&mut stream) ^= 1;
        // A damaged length shows only when that much has come; until then nothing more is read.
        let intact = reader.frames(&stream).map_or(0, |frames| frames.len());
        prop_assert!(intact < kinds.len());
    }

    #[test]
    fn garbage_causes_no_panic(
        garbage in prop::collection::vec(prop_oneof![0..12u8, any::<u8>()], 0..40),
        headers in 0..44u32,
    ) {
        // Under true checksums, so that it reaches the headers' parser.
        let mut sealed = [16 + garbage.len() as u32, headers].map(u32::to_be_bytes).concat();
        sealed.extend(crc32fast::hash(&sealed).to_be_bytes());
        sealed.extend(&garbage);
        sealed.extend(crc32fast::hash(&sealed).to_be_bytes());
        for provider in [Provider::Anthropic, Provider::OpenAi, Provider::Bedrock] {
            for bytes in [&garbage, &sealed, &[b"data:", &garbage[..]].concat()] {
                let mut reader = Reader::new(provider);
                let _ = (reader.feed(bytes, &|_| {}), reader.end(&|_| {}));
                prop_assert!(reader.draft.stop.is_none());
            }
        }
    }
}
