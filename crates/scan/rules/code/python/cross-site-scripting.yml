id: python-cross-site-scripting
language: python
message: A request's data is written into a page unescaped
note: Escape it, or render it through a template that does.
rule:
  kind: call
  all:
    - has: {field: function, regex: (^|\.)(mark_safe|Markup|HttpResponse|HTMLResponse|make_response)$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $HTML}
    - not:
        has:
          field: arguments
          has:
            kind: keyword_argument
            all:
              - has: {field: name, regex: ^content_type$}
              - has: {field: value, regex: json|plain}
metadata:
  cwe: CWE-79
  severity: high
  needs:
    - mark_safe | markup( | httpresponse( | make_response( | htmlresponse(
    - request.args | request.get | request.form | request.values | request.post | request.query
  sift:
    - (mark_safe|Markup|HttpResponse|HTMLResponse|make_response)\(\s*(\w+\s*[),+%]|req|f["']|["'][^\n]*["']\s*(%|\+|\.format))
  flow: {HTML: request}
  offending:
    - |
      def hello(request):
          return HttpResponse("<p>Hello %s</p>" % request.GET["name"])
  innocent:
    - |
      def hello(request):
          return HttpResponse("<p>Hello %s</p>" % escape(request.GET["name"]))
