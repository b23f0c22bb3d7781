id: ruby-query-injection
language: ruby
message: Part of a query is built from a request's data
note: Pass values as the query's parameters, and pick names from a fixed list.
rule:
  kind: call
  all:
    - has: {field: method, regex: '^(where|order|reorder|group|having|joins|from|exists\?)$'}
    - has:
        field: arguments
        has:
          nthChild: 1
          pattern: $SQL
          any:
            - {kind: string}
            - {kind: binary}
            - {kind: identifier}
metadata:
  cwe: CWE-89
  severity: critical
  needs:
    - where | order | group | having | joins
    - params[
  sift:
    - \b(where|order|reorder|group|having|joins|from|exists\?)[ (]\s*(["'][^\n]*(#\{|["']\s*\+)|\w+\s*[)\n])
  flow: {SQL: built_from_request}
  offending:
    - |
      def index
        User.where("name = '#{params[:name]}'")
      end
  innocent:
    - |
      def index
        User.where("name = ?", params[:name]).where(age: params[:age])
      end
