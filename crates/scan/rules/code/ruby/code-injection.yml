id: ruby-code-injection
language: ruby
message: Text that can vary is run as code
note: Parse the text as data, or pick the action from a fixed table.
rule:
  any:
    - kind: call
      all:
        - has: {field: method, regex: ^(eval|instance_eval|class_eval|send)$}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $CODE}
    - kind: call
      all:
        - has: {field: method, regex: ^constantize$}
        - has: {field: receiver, pattern: $CODE}
metadata:
  cwe: CWE-95
  severity: critical
  needs:
    - eval | constantize | send(
    - params
  flow: {CODE: request_first}
  offending:
    - |
      def run
        eval(params[:sum])
      end
    - |
      def make
        params[:kind].constantize.new
      end
  innocent:
    - |
      def run
        send(:show, params[:id])
      end
