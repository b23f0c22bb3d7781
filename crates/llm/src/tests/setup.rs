use super::*;

#[test]
fn what_is_missing_is_named_at_once() {
    let new = |name: Option<&str>| {
        Model::new(&ModelSettings { name: name.map(Into::into), ..Default::default() }, &|_| None)
    };
    assert!(new(None).unwrap().is_none());
    for (name, needed) in [
        ("claude-x", "ANTHROPIC_API_KEY"),
        ("gpt-x", "OPENAI_API_KEY"),
        ("openrouter/a/b", "OPENROUTER_API_KEY"),
        ("openai_compat/x", "OPENAI_COMPAT_BASE_URL"),
        ("bedrock/x", "AWS_ACCESS_KEY_ID"),
        ("bedrock/", "a name after the slash"),
        ("script/absent.json", "absent.json"),
    ] {
        assert!(new(Some(name)).unwrap_err().to_string().contains(needed), "{name}");
    }
}

#[test]
fn a_built_in_price_is_found_by_exact_name() {
    let cost = |name| {
        let pricing = price::Pricing::of(name, &Default::default(), true).unwrap();
        pricing.most(1_000, 100)
    };
    assert_eq!(cost("claude-haiku-4-5"), Spend { micro_usd: 1_750, unpriced_tokens: 0 });
    assert_eq!(cost("claude-haiku-4"), Spend { micro_usd: 0, unpriced_tokens: 1_100 });
}

#[tokio::test]
async fn bedrock_takes_a_bearer_key_and_the_fake_a_true_signature_only() {
    let mut rig = Rig::new(Provider::Bedrock, Vec::new());
    rig.set("AWS_SECRET_ACCESS_KEY", "another");
    rig.ask(&question()).await.unwrap_err();
    assert_eq!(rig.fake.refusals(), ["the signature does not match"]);
    rig.set("AWS_BEARER_TOKEN_BEDROCK", "fake-model-key\n");
    rig.ask(&question()).await.unwrap();
}

#[tokio::test]
async fn options_change_the_body_and_the_reservation() {
    let mut rig = Rig::new(Provider::Compatible, vec![Turn::Cut]);
    let options = json!({"max_tokens": 50_000, "stream_options": ""});
    rig.settings().options = serde_json::from_value(options).unwrap();
    assert!(rig.ask(&question()).await.unwrap().spent.unpriced_tokens > 50_000);
    let sent = &rig.fake.requests()[0];
    assert_eq!(sent.get("max_completion_tokens").or(sent.get("stream_options")), None);

    rig.settings().options.insert("temperature".into(), json!(0));
    rig.ask(&question()).await.unwrap_err();
    assert_eq!(rig.fake.refusals(), ["`temperature` is not supported"]);
}

#[tokio::test]
async fn a_reply_with_no_usage_is_estimated() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut rig = Rig::new(Provider::Compatible, Vec::new());
    rig.set("OPENAI_COMPAT_BASE_URL", &format!("http://{}", listener.local_addr().unwrap()));
    let whole = json!({"choices": [{"message": {"content": "Sixsix"}, "finish_reason": "stop"}]});
    let app = axum::Router::new().fallback(async move |_: String| axum::Json(whole));
    tokio::spawn(axum::serve(listener, app).into_future());
    let reply = rig.ask(&question()).await.unwrap();
    assert_eq!((reply.blocks, reply.usage.output), (vec![text("Sixsix")], 2));
    assert_eq!(rig.ledger.settled_tokens(), [Some(reply.usage.input + 2)]);
}

#[tokio::test]
async fn a_script_in_utf16_is_replayed_for_nothing() {
    let script = json!({"turns": [{"text": "Look.", "calls": [{"name": "read"}]}, {}]});
    let file = tempfile::NamedTempFile::new().unwrap();
    let wide = format!("\u{FEFF}{script}");
    std::fs::write(&file, Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    let mut rig = Rig::new(Provider::Compatible, Vec::new());
    rig.settings().name = Some(format!("script/{}", file.path().display()));
    let call = ToolCall { id: "call_1".into(), name: "read".into(), arguments: "{}".into() };
    let mut request = question();
    let end = text("The script has ended.");
    for blocks in [vec![text("Look."), Block::Call(call)], vec![], vec![end]] {
        assert_eq!(rig.ask(&request).await.unwrap().blocks, blocks);
        request.messages.push(Message { role: Role::Assistant, blocks });
    }
    assert_eq!(rig.ledger.settled_tokens(), []);
}
