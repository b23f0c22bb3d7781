id: ruby-open-redirect
language: ruby
message: A request chooses where the browser is sent
note: Allow only paths of your own site.
rule:
  kind: call
  all:
    - has: {field: method, regex: ^redirect_to$}
    - has:
        field: arguments
        has:
          nthChild: 1
          pattern: $URL
          not: {kind: pair}
    - not:
        has:
          field: arguments
          has: {regex: '^allow_other_host:\s*false'}
metadata:
  cwe: CWE-601
  severity: medium
  needs:
    - redirect_to
    - params[
  sift:
    - redirect_to[ (]\s*(params|request|cookies|"#\{|[a-z_]+\s*(\)|,|\n|\|\|| if | unless ))
  flow: {URL: request_first}
  excuses: referer | referrer
  offending:
    - |
      def login
        redirect_to params[:next]
      end
  innocent:
    - |
      def back
        redirect_to params[:next], allow_other_host: false
      end
    - |
      def show
        redirect_to user_path(params[:id])
      end
