"""Prints the spans of the OTLP requests in these files as JSON, by OpenTelemetry's own schema."""

import json
import sys
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def texts(attributes):
    return {one.key: one.value.string_value or one.value.int_value for one in attributes}


spans = [
    {
        "service": texts(resource.resource.attributes)["service.name"],
        "name": span.name,
        "trace": span.trace_id.hex(),
        "id": span.span_id.hex(),
        "parent": span.parent_span_id.hex(),
        "attributes": texts(span.attributes),
    }
    for path in sys.argv[1:]
    for resource in ExportTraceServiceRequest.FromString(Path(path).read_bytes()).resource_spans
    for scope in resource.scope_spans
    for span in scope.spans
]
print(json.dumps(spans))
