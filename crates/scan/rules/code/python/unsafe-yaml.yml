id: python-unsafe-yaml
language: python
message: YAML is loaded in a way that can build arbitrary objects
note: Use yaml.safe_load.
rule:
  any:
    - kind: call
      has: {field: function, regex: '^yaml\.unsafe_load(_all)?$'}
    - kind: call
      all:
        - has: {field: function, regex: '^yaml\.load(_all)?$'}
        - any:
            - has:
                field: arguments
                not:
                  has: {nthChild: 2}
            - has:
                field: arguments
                has: {regex: '(^|[.= ])(C|Unsafe|CUnsafe)?Loader$'}
        - not:
            inside: {kind: module, stopBy: end, regex: YAML\(}
metadata:
  cwe: CWE-502
  severity: high
  needs:
    - yaml
    - load
  sift:
    - yaml\.(unsafe_)?load|import yaml as|from yaml import
  offending:
    - |
      import yaml
      yaml.load(text)
    - |
      from yaml import load, Loader
      load(text, Loader=Loader)
    - |
      import yaml as y
      y.unsafe_load(text)
  innocent:
    - |
      import yaml
      yaml.safe_load(text)
    - |
      import yaml
      yaml.load(text, Loader=yaml.SafeLoader)
    - |
      from ruamel.yaml import YAML
      yaml = YAML()
      yaml.load(text)
