id: java-template-injection
language: java
message: A template is built from a value that can vary
note: Keep the template constant, and pass the value to it as a variable.
rule:
  any:
    - kind: method_invocation
      all:
        - has: {field: name, regex: ^evaluate$}
        - has: {field: object, regex: '(?i)velocity|engine|^ve$'}
        - has:
            field: arguments
            has: {nthChild: 4, pattern: $TEMPLATE}
    - kind: object_creation_expression
      all:
        - has: {field: type, regex: ^Template$}
        - has:
            field: arguments
            has: {nthChild: 2, pattern: $TEMPLATE}
metadata:
  cwe: CWE-1336
  severity: high
  needs:
    - velocity | freemarker
  flow: {TEMPLATE: built}
  offending:
    - |
      import org.apache.velocity.app.Velocity;
      class A {
        void hello(String name) { Velocity.evaluate(context, out, "t", "Hello " + name); }
      }
    - |
      import freemarker.template.Template;
      class A {
        void show(@RequestParam String page) { new Template("t", new StringReader(page), config); }
      }
  innocent:
    - |
      import org.apache.velocity.app.Velocity;
      class A {
        void hello() { Velocity.evaluate(context, out, "t", "Hello $name"); }
      }
