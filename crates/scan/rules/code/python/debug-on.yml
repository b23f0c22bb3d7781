id: python-debug-on
language: python
message: Debugging is switched on
note: Read the switch from the environment, and leave it off by default.
rule:
  any:
    - kind: call
      all:
        - has: {field: function, regex: '(^|[._])(app|application|socketio|server)\.run$|(^|\.)run_simple$'}
        - has:
            field: arguments
            has:
              kind: keyword_argument
              all:
                - has: {field: name, regex: ^(debug|use_debugger)$}
                - has: {field: value, pattern: $DEBUG}
    - kind: assignment
      all:
        - has: {field: left, regex: ^app\.(debug|config..DEBUG..)$}
        - has: {field: right, pattern: $DEBUG}
        - not:
            inside:
              stopBy: end
              kind: if_statement
              not:
                has: {field: condition, regex: __main__}
metadata:
  cwe: CWE-489
  severity: high
  needs:
    - .run( | run_simple | app.debug | app.config
    - debug
  sift:
    - (debug|debugger|DEBUG..)\s*=\s*[^\s=F]
  flow: {DEBUG: 'true'}
  excuses: localhost | 127.0.0.1
  offending:
    - app.debug = True
    - app.config["DEBUG"] = True
    - app.run(host="0.0.0.0", debug=True)
  innocent:
    - app.run(debug=os.environ.get("DEBUG") == "1")
    - asyncio.run(main(), debug=True)
