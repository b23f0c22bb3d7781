id: python-racy-temporary-file
language: python
message: Another process can take a temporary name before it is opened
note: Use tempfile.mkstemp or NamedTemporaryFile.
rule:
  kind: call
  has: {field: function, regex: ^tempfile\.mktemp$}
metadata:
  cwe: CWE-377
  severity: low
  needs:
    - mktemp | tempfile.mktemp
  offending:
    - |
      from tempfile import mktemp
      path = mktemp()
  innocent:
    - |
      def test(factory):
          factory.mktemp("x")
