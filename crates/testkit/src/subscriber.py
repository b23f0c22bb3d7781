"""Prints each notice from a fleet's exchange, until none has come for a long time."""

import json
import sys

import pika

url, prefix = sys.argv[1:]
channel = pika.BlockingConnection(pika.URLParameters(url)).channel()
channel.exchange_declare(f"{prefix}.notices", "topic", durable=True)
queue = channel.queue_declare("", exclusive=True).method.queue
channel.queue_bind(queue, f"{prefix}.notices", "#")
print("bound")
for delivery, _, body in channel.consume(queue, auto_ack=True, inactivity_timeout=300):
    if delivery is None:
        break
    print(json.dumps({"routing_key": delivery.routing_key, **json.loads(body)}))
