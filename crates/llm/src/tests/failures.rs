use nightmend_config::Price;

use super::*;

#[tokio::test]
async fn a_refusal_is_free_and_a_broken_stream_is_charged_in_full() {
    for provider in Provider::ALL {
        let turns = vec![Turn::Status(429), Turn::Status(529), Turn::Cut, Turn::StreamError];
        let mut rig = Rig::new(provider, turns);
        rig.settings().attempts = 5;
        let reply = rig.ask(&question()).await.unwrap();
        assert_eq!(reply.blocks, [text("Done.")]);
        assert_eq!(rig.ledger.settled_tokens(), [Some(0), Some(0), None, None, Some(170)]);
        assert_eq!(reply.spent, rig.ledger.charged());
    }
}

#[tokio::test]
async fn a_permanent_error_is_not_retried_and_hides_the_key() {
    for provider in Provider::ALL {
        let mut rig = Rig::new(provider, Vec::new());
        rig.set("OPENAI_COMPAT_API_KEY", "fake-model-key");
        for status in [307, 400, 401, 402, 403, 404] {
            rig.fake.push(vec![Turn::Status(status)]);
            let Err(LlmError::Misconfigured(said)) = rig.ask(&question()).await else { panic!() };
            assert!(said.contains(&format!("status {status}")), "{said}");
            assert!(!said.contains("fake-model-key") && !said.contains('\n'), "{said}");
        }
        assert_eq!((rig.fake.requests().len(), rig.ledger.charged()), (6, Spend::default()));
    }
}

#[tokio::test]
async fn the_fallback_answers_after_an_outage() {
    for (provider, other) in Provider::ALL.into_iter().zip(Provider::ALL.iter().cycle().skip(1)) {
        let mut rig = Rig::new(provider, vec![Turn::Status(503); 4]);
        let fallback = FakeModel::start(*other, Vec::new());
        rig.settings().fallback = Some(fallback.model_name());
        rig.variables.extend(fallback.variables());
        assert_eq!(rig.ask(&question()).await.unwrap().model, fallback.model_name());

        fallback.push(vec![Turn::StreamError; 2]);
        let Err(LlmError::Outage(said)) = rig.ask(&question()).await else { panic!() };
        assert!(said.contains("status 503") && said.contains("Overloaded"), "{said}");
    }
}

#[tokio::test]
async fn silence_ends_a_try() {
    let mut rig = Rig::new(Provider::Anthropic, vec![Turn::Hang]);
    (rig.settings().silence_seconds, rig.settings().attempts) = (1, 1);
    let said = rig.ask(&question()).await.unwrap_err().to_string();
    assert!(said.contains("model.silence_seconds"), "{said}");
    assert_eq!(rig.ledger.settled_tokens(), [None]);
}

#[tokio::test]
async fn a_failed_connection_is_free() {
    // Bound, so that nothing else takes the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let mut rig = Rig::new(Provider::Compatible, Vec::new());
    rig.set("OPENAI_COMPAT_BASE_URL", &format!("http://{}", socket.local_addr().unwrap()));
    assert!(matches!(rig.ask(&question()).await, Err(LlmError::Outage(_))));
    assert_eq!(rig.ledger.settled_tokens(), [Some(0); 2]);
}

#[tokio::test]
async fn each_try_needs_the_budget_and_is_settled_at_the_price() {
    for provider in Provider::ALL {
        let mut rig = Rig::new(provider, vec![Turn::Say("Yes.".into()), Turn::Cut]);
        let price = Price { input: 2.0, output: 10.0, cache_read: Some(0.5), cache_write: None };
        rig.settings.prices.insert(rig.fake.model_name(), price);
        rig.ledger.most_entries = Some(2);
        let spent = rig.ask(&question()).await.unwrap().spent;
        assert_eq!(spent, Spend { micro_usd: 200 + 25 + 200, unpriced_tokens: 0 });
        assert_eq!(rig.ask(&question()).await, Err(LlmError::OverBudget("spent".into())));
        assert_eq!(rig.fake.requests().len(), 2);
        assert!(rig.ledger.charged().micro_usd > 8_192 * 10);
    }
}

#[tokio::test]
async fn the_window_bounds_the_request_and_the_reply() {
    let mut rig = Rig::new(Provider::Anthropic, vec![Turn::Status(413)]);
    rig.settings().context_tokens = 1_000;
    let long = Request { system: "word ".repeat(1_000), ..question() };
    assert_eq!(rig.ask(&long).await, Err(LlmError::TooLong));
    assert!(rig.fake.requests().is_empty());
    assert_eq!(rig.ask(&question()).await, Err(LlmError::TooLong));
    assert!(rig.fake.requests()[0]["max_tokens"].as_u64() < Some(1_000));
}
