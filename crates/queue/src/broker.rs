//! RabbitMQ: its names, and publishing with confirms.

use std::time::Duration;

use lapin::options::{BasicPublishOptions, ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable, ShortString};
use lapin::uri::AMQPUri;
use lapin::{
    BasicProperties, Channel, Confirmation, Connection, ConnectionProperties, ExchangeKind,
};
use nightmend_config::BrokerSettings;
use nightmend_core::Lane;

use crate::{QueueError, Result};

/// A broker that is short of memory or disk blocks its publishers without a word.
const TIMEOUT: Duration = Duration::from_secs(10);
const PERSISTENT: u8 = 2;

#[derive(Clone)]
pub(crate) struct Broker {
    uri: AMQPUri,
    prefix: String,
    pub backlog: u32,
}

pub(crate) struct Message {
    pub exchange: ShortString,
    pub routing_key: ShortString,
    /// Whether it is an error for no queue to take it.
    pub mandatory: bool,
    pub body: Vec<u8>,
    pub properties: BasicProperties,
}

impl Broker {
    pub fn new(settings: &BrokerSettings) -> Result<Option<Self>> {
        let Some(url) = &settings.url else { return Ok(None) };
        let mut uri: AMQPUri = url
            .parse()
            .map_err(|_| QueueError::Setting("broker.url", "an amqp:// or amqps:// URL"))?;
        // A final slash names the empty virtual host, which nobody means.
        if uri.vhost.is_empty() {
            uri.vhost = "/".to_owned();
        }
        uri.query.heartbeat.get_or_insert(15);
        if !(1..=100).contains(&settings.prefix.len()) || settings.prefix.starts_with("amq.") {
            return Err(QueueError::Setting(
                "broker.prefix",
                "1 to 100 characters that do not start with `amq.`",
            ));
        }
        Ok(Some(Self { uri, prefix: settings.prefix.clone(), backlog: settings.backlog.max(1) }))
    }

    pub async fn connect(&self) -> Result<Connection> {
        let properties = ConnectionProperties::default().with_connection_name("nightmend".into());
        in_time(Connection::connect_uri(self.uri.clone(), properties)).await
    }

    /// Declares the durable quorum queue of one kind and lane, and returns its name.
    pub async fn declare_queue(
        &self,
        channel: &Channel,
        kind: &str,
        lane: Lane,
    ) -> Result<ShortString> {
        let name = ShortString::from(format!("{}.{kind}.{lane}", self.prefix));
        let mut arguments = FieldTable::default();
        arguments.insert("x-queue-type".into(), AMQPValue::LongString("quorum".into()));
        let options = QueueDeclareOptions { durable: true, ..Default::default() };
        in_time(channel.queue_declare(name.clone(), options, arguments)).await?;
        Ok(name)
    }

    /// Declares the exchange that notices go to, and returns its name.
    pub async fn declare_exchange(&self, channel: &Channel) -> Result<ShortString> {
        let name = ShortString::from(format!("{}.notices", self.prefix));
        let options = ExchangeDeclareOptions { durable: true, ..Default::default() };
        let (kind, arguments) = (ExchangeKind::Topic, FieldTable::default());
        in_time(channel.exchange_declare(name.clone(), kind, options, arguments)).await?;
        Ok(name)
    }

    pub async fn publisher(&self) -> Result<Publisher> {
        let connection = self.connect().await?;
        in_time(async {
            let channel = connection.create_channel().await?;
            channel.confirm_select(Default::default()).await?;
            lapin::Result::Ok(Publisher { channel, _connection: connection })
        })
        .await
    }
}

pub(crate) struct Publisher {
    pub channel: Channel,
    _connection: Connection,
}

impl Publisher {
    /// Returns once the broker has made all of them durable.
    pub async fn publish(&self, messages: &[Message]) -> Result<()> {
        if !self.channel.status().connected() {
            return Err(QueueError::BrokerFailed("closed the connection"));
        }
        let publish = async |message: &Message| {
            let Message { exchange, routing_key, mandatory, body, properties } = message;
            let options = BasicPublishOptions { mandatory: *mandatory, ..Default::default() };
            let properties = properties.clone().with_delivery_mode(PERSISTENT);
            let sent = self.channel.basic_publish(
                exchange.clone(),
                routing_key.clone(),
                options,
                body,
                properties,
            );
            match sent.await?.await? {
                Confirmation::Ack(None) => Ok(()),
                // A message that reached no queue is acknowledged too, but comes back with it.
                _ => Err(QueueError::BrokerFailed("did not take a message")),
            }
        };
        let all: Vec<_> = messages.iter().map(&publish).collect();
        in_time(futures_util::future::try_join_all(all)).await.map(drop)
    }
}

pub(crate) async fn in_time<T, E: Into<QueueError>>(
    work: impl Future<Output = Result<T, E>>,
) -> Result<T> {
    let outcome = tokio::time::timeout(TIMEOUT, work).await;
    outcome.map_err(|_| QueueError::BrokerFailed("does not answer"))?.map_err(Into::into)
}
