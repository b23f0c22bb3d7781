//! The client against the fake, over HTTP.

mod conversations;
mod failures;
mod setup;

use std::sync::{Mutex, OnceLock};

use nightmend_config::ModelSettings;
use nightmend_core::{BudgetLedger, Fault, Reservation, Spend, Unaffordable};
use serde_json::json;

use crate::fake::{FakeModel, Provider, Turn};
use crate::*;

/// Each reservation, and what it was settled for.
#[derive(Default)]
struct Ledger {
    entries: Mutex<Vec<(Spend, Option<Spend>)>>,
    most_entries: Option<usize>,
}

#[async_trait::async_trait]
impl BudgetLedger for Ledger {
    async fn reserve(&self, _: &str, most: Spend) -> Result<Reservation, Unaffordable> {
        let mut entries = self.entries.lock().unwrap();
        if self.most_entries == Some(entries.len()) {
            return Err(Unaffordable::OverBudget("spent".into()));
        }
        entries.push((most, None));
        Ok(Reservation((entries.len() - 1).to_string()))
    }

    async fn settle(&self, reservation: Reservation, spent: Spend) -> Result<(), Fault> {
        let entry = &mut self.entries.lock().unwrap()[reservation.0.parse::<usize>().unwrap()];
        assert!(spent.fits_in(entry.0) && entry.1.replace(spent).is_none());
        Ok(())
    }
}

impl Ledger {
    fn settled_tokens(&self) -> Vec<Option<u64>> {
        let entries = self.entries.lock().unwrap();
        entries.iter().map(|(_, spent)| spent.map(|spent| spent.unpriced_tokens)).collect()
    }

    fn charged(&self) -> Spend {
        let entries = self.entries.lock().unwrap();
        entries.iter().fold(Spend::default(), |sum, (most, spent)| sum + spent.unwrap_or(*most))
    }
}

struct Rig {
    fake: FakeModel,
    settings: ModelSettings,
    variables: Vec<(String, String)>,
    ledger: Ledger,
    heard: Mutex<String>,
    /// Kept until the rig changes, since loading the trust store is slow.
    model: OnceLock<Model>,
}

impl Rig {
    fn new(provider: Provider, turns: Vec<Turn>) -> Self {
        let fake = FakeModel::start(provider, turns);
        let name = Some(fake.model_name());
        let settings = ModelSettings { name, attempts: 2, retry_millis: 1, ..Default::default() };
        let (variables, (ledger, heard)) = (fake.variables(), Default::default());
        Self { fake, settings, variables, ledger, heard, model: OnceLock::new() }
    }

    fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(0, (name.into(), value.into()));
        self.model.take();
    }

    fn settings(&mut self) -> &mut ModelSettings {
        self.model.take();
        &mut self.settings
    }

    fn model(&self) -> &Model {
        let find = |name: &str| Some(self.variables.iter().find(|pair| pair.0 == name)?.1.clone());
        self.model.get_or_init(|| Model::new(&self.settings, &find).unwrap().unwrap())
    }

    async fn ask(&self, request: &Request) -> Result<Reply, LlmError> {
        fn sendable<T: Send>(future: T) -> T {
            future
        }
        let hear = |text: &str| self.heard.lock().unwrap().push_str(text);
        sendable(self.model().ask(request, &self.ledger, &hear)).await
    }
}

fn text(text: &str) -> Block {
    Block::Text(text.into())
}

fn question() -> Request {
    let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}});
    Request {
        system: "Fix the code.".into(),
        messages: vec![Message { role: Role::User, blocks: vec![text("It fails.")] }],
        tools: vec![Schema { name: "read".into(), description: String::new(), schema }],
        output: None,
    }
}

fn calls(reply: &Reply) -> Vec<&ToolCall> {
    let blocks = reply.blocks.iter();
    blocks
        .filter_map(|block| if let Block::Call(call) = block { Some(call) } else { None })
        .collect()
}
