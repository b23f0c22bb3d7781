id: python-open-redirect
language: python
message: A request chooses where the browser is sent
note: Allow only paths of your own site.
rule:
  kind: call
  all:
    - has: {field: function, regex: (^|\.)(redirect|HttpResponseRedirect|RedirectResponse)$}
    - has:
        field: arguments
        has: {nthChild: 1, pattern: $URL}
metadata:
  cwe: CWE-601
  severity: medium
  needs:
    - redirect
    - request.args | request.get | request.form | request.values | request.post | request.query
  sift:
    - '[Rr]edirect\w*\(\s*([a-z_]\w*\s*(\)|,|\+| or )|req|flask|f["'']\{|url=)|redirect as '
  flow: {URL: request_first}
  excuses: referer | referrer
  offending:
    - |
      def login():
          return redirect(request.args.get("next"))
  innocent:
    - |
      def login():
          target = request.args.get("next")
          if not is_safe_url(target):
              target = "/"
          return redirect(target)
    - |
      def search():
          return redirect("/find?q=" + request.args["q"])
    - |
      def login():
          if is_safe_url(request.args.get("next")):
              return redirect(request.args.get("next"))
