id: ruby-path-traversal
language: ruby
message: A request chooses the path of a file
note: Keep only the last part of the name, or resolve the path and check that it is still inside its folder.
rule:
  any:
    - kind: call
      all:
        - has: {field: method, regex: ^send_file$}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $PATH}
    - kind: call
      all:
        - has: {field: method, regex: ^(read|readlines|binread|open|write|delete)$}
        - has: {field: receiver, regex: ^(File|IO)$}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $PATH}
metadata:
  cwe: CWE-22
  severity: high
  needs:
    - send_file | file.
    - params
  flow: {PATH: request}
  offending:
    - |
      def show
        path = Rails.root.join("files", params[:name])
        send_file path
      end
  innocent:
    - |
      def show
        send_file File.join(ROOT, File.basename(params[:name]))
      end
