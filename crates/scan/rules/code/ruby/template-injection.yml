id: ruby-template-injection
language: ruby
message: A template is built from a value that can vary
note: Keep the template constant, and pass the value to it as a variable.
rule:
  any:
    - kind: call
      all:
        - has: {field: method, regex: ^new$}
        - has: {field: receiver, regex: ^ERB$}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $TEMPLATE}
    - kind: pair
      all:
        - has: {field: key, regex: ^inline$}
        - has: {field: value, pattern: $TEMPLATE}
metadata:
  cwe: CWE-1336
  severity: high
  needs:
    - 'erb.new | inline:'
  flow: {TEMPLATE: request}
  offending:
    - |
      def hello
        ERB.new("Hello #{params[:name]}").result
      end
  innocent:
    - |
      def hello
        ERB.new(File.read("hello.erb")).result(binding)
      end
