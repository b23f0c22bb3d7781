id: python-path-traversal
language: python
message: A request chooses the path of a file
note: Keep only the last part of the name, or resolve the path and check that it is still inside its folder.
rule:
  any:
    - kind: call
      all:
        - has: {field: function, regex: '^((io|codecs)\.)?open$|(^|\.)(send_file|FileResponse)$|^os\.(remove|unlink)$|^shutil\.rmtree$'}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $PATH}
    - {pattern: $PATH.read_text($$$)}
    - {pattern: $PATH.read_bytes()}
metadata:
  cwe: CWE-22
  severity: high
  needs:
    - open( | send_file | flask.send_file | fileresponse | os.remove | os.unlink | rmtree | shutil.rmtree | .read_text | .read_bytes
    - request. | req. | .route( | @app. | @router. | get_argument
  sift:
    - (\bopen|send_file|FileResponse|\.remove|\.unlink|rmtree)(\(\s*[^\s)]| as )|\.read_(text|bytes)
    - req(uest)?\.(args|form|values|json|get_json|files|cookies|headers|GET|POST|COOKIES|query|path_params|match_info)|get_\w*argument|@[\w.]+\(\s*["']/
  flow: {PATH: request}
  offending:
    - |
      def show():
          name = request.args.get("name")
          path = os.path.join(ROOT, name)
          return open(path).read()
    - |
      @app.route("/files/<path:name>")
      def show(name):
          return send_file("/srv/" + name)
    - |
      def show(request):
          return (ROOT / request.GET["name"]).read_text()
  innocent:
    - |
      def show():
          name = secure_filename(request.args["name"])
          return open(os.path.join(ROOT, name))
    - |
      def read(request, path):
          log(request.path)
          return open(path)
    - |
      def show():
          path = os.path.realpath(ROOT + request.args["name"])
          if not path.startswith(ROOT):
              abort(404)
          return open(path)
