id: js-dom-scripting
language: javascript
message: Part of the page's address is written into it as HTML
note: Assign it to textContent.
rule:
  any:
    - kind: assignment_expression
      all:
        - has: {field: left, regex: \.(inner|outer)HTML$}
        - has: {field: right, pattern: $HTML}
    - kind: call_expression
      all:
        - has: {field: function, regex: '^document\.write(ln)?$|\.html$'}
        - has:
            field: arguments
            has: {nthChild: 1, pattern: $HTML}
metadata:
  cwe: CWE-79
  severity: high
  needs:
    - innerhtml | outerhtml | document.write | .html(
    - location.hash | location.search
  sift:
    - location\.(hash|search)
  flow: {HTML: request}
  offending:
    - |
      const name = decodeURIComponent(location.hash.slice(1));
      box.innerHTML = "Hello " + name;
  innocent:
    - |
      box.textContent = location.hash;
      box.innerHTML = "<hr>";
