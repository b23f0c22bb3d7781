id: python-template-injection
language: python
message: A template is built from a value that can vary
note: Keep the template constant, and pass the value to it as a variable.
rule:
  kind: call
  all:
    - has: {field: function, regex: '(^|\.)render_template_string$|^(jinja2|mako\.template|django\.template)\.Template$|([Ee]nv|Environment\(.*\))\.from_string$'}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $TEMPLATE}
metadata:
  cwe: CWE-1336
  severity: high
  needs:
    - render_template_string | jinja2 | mako | from_string | django.template
    - template_string | template( | from_string
  sift:
    - render_template_string|jinja2|mako|from_string\(|django\.template import.*\bTemplate\b
  flow: {TEMPLATE: built}
  offending:
    - |
      from flask import render_template_string, request
      def hello():
          page = "<h1>%s</h1>" % request.args["name"]
          return render_template_string(page)
    - |
      from jinja2 import Template
      def hello(name):
          return Template("Hello " + name).render()
  innocent:
    - |
      def hello(name):
          return render_template_string("<h1>{{ name }}</h1>", name=name)
    - |
      from string import Template
      def hello(name):
          return Template("Hello " + name)
