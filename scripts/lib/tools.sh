# shellcheck shell=bash
# The tools and packages that the tests and linters use, kept under the target folder.

: "${root:?}" "${target:?}"

# The package managers that nightmend installs for itself, at the versions that its source names.
managers() { grep -rhoP 'requirements: "\K[^"]+' "$root/crates/ecosystems/src/python"; }
outside_scanners() { grep -A1 -P 'name: "(bandit|mypy|radon)"' "$root/crates/scan/src/outside/catalogue.rs" | grep -oP '(name|version): "\K[^"]+' | paste -d= - /dev/null -; }
node_managers() { grep -rhoP --exclude='*tests.rs' '"\K(pnpm|yarn|@yarnpkg/cli-dist)@\d+\.\d+\.\d+(?=")' "$root/crates/ecosystems/src/npm"; }

fill_tools() {
  local pip=(python3 -m pip --quiet --disable-pip-version-check) line words runner
  "${pip[@]}" install --root-user-action ignore --no-warn-conflicts --target "$1/python" "$(managers | grep ^uv)" ruff==0.14.0 mypy==1.18.2 \
    pika==1.3.2 'psycopg[binary]==3.2.10' jsonschema==4.25.1
  while read -r line; do
    read -ra words <<<"$line"
    "${pip[@]}" download --only-binary :all: --dest "$1/wheels" "${words[@]}"
  done < <(managers; echo "pip pytest ruff==0.14.0 setuptools<81 django<5"; echo "setuptools<67.5 pip==24.0 uv==0.9.5"; outside_scanners)
  python3 -B "$root/scripts/lib/lighten_wheels.py" "$1/wheels"
  for runner in mocha@10 jest@29 eslint@9; do
    npm install --silent --ignore-scripts --prefix "$1/node/${runner%@*}" "$runner"
  done
}

# The tests expect npm 11, and a Python for which every release of Poetry that they use has wheels.
need_known_runtimes() {
  if [[ $(python3 --version) != *' 3.11.'* ]]; then
    need_prefix "$target/python" python=3.11 pip
    PATH=$target/python/bin:$PATH
  fi
  if [ "$(node -p 'parseInt(process.versions.node)')" -lt 20 ] || [ "$(npm --version | cut -d. -f1)" -lt 11 ]; then
    need_prefix "$target/node" nodejs=24
    PATH=$target/node/bin:$PATH
  fi
}

need_tools() {
  local key
  need_known_runtimes
  key=$({ managers | sort; outside_scanners; python3 --version; declare -f fill_tools; cat "$root/scripts/lib/lighten_wheels.py"; } | sha256sum | cut -c1-12)
  tools=$target/tools/$key
  if [ ! -e "$tools/ready" ]; then
    say "Downloading the tools that the tests use"
    rm -rf "$target/tools"
    fill_tools "$tools"
    touch "$tools/ready"
  fi
  export PATH=$tools/python/bin:$PATH NIGHTMEND_TEST_WHEELS=$tools/wheels NIGHTMEND_TEST_RUNNERS=$tools/node
  export NIGHTMEND_TEST_PYTHONPATH=$tools/python
}

# Yarn and pnpm, each as a tarball for the test registry to serve and unpacked beside it, and Go.
need_manager_tools() {
  local folder=$NIGHTMEND_TEST_RUNNERS/managers package name
  for package in $(node_managers); do
    name=$(tr '/@' - <<<"${package#@}")
    [ ! -e "$folder/$name/package.json" ] || continue
    mkdir -p "$folder/$name"
    tar -xzf "$folder/$(npm pack --silent --pack-destination "$folder" "$package")" -C "$folder/$name" --strip-components 1
  done
  export PATH=$PATH:$target/go/bin
  has go || need_prefix "$target/go" go-nocgo
  need_compiled_go
}

# A copy of Go that fills an empty build cache with its standard library, which each sandbox would otherwise compile.
need_compiled_go() {
  local folder
  folder=$target/go-compiled/$(go env GOVERSION)
  if [ ! -e "$folder/ready" ]; then
    rm -rf "$target/go-compiled"
    mkdir -p "$folder/sample"
    cp -RL "$(go env GOROOT)/." "$folder"
    mkdir -p "$folder/bin"
    rm -f "$folder/bin/go"
    cp -L "$(command -v go)" "$folder/bin/real-go"
    install -m 755 "$root/scripts/lib/go.sh" "$folder/bin/go"
    printf '%s\n' 'package sample' 'import "testing"' 'func TestNothing(*testing.T) {}' >"$folder/sample/a_test.go"
    env -i -C "$folder/sample" PATH=/usr/bin:/bin GOCACHE="$folder/compiled" GOPROXY=off GOFLAGS=-gcflags=all=-dwarf=false \
      ../bin/real-go test a_test.go >/dev/null
    touch "$folder/ready"
  fi
  PATH=$folder/bin:$PATH
}

# The distribution's Python starts several times sooner than one behind pyenv, and the tests start thousands.
prefer_system_python() {
  local tag='import pip, sys; print(sys.implementation.cache_tag)'
  [ "$(/usr/bin/python3 -c "$tag" 2>/dev/null)" = "$(python3 -c "$tag")" ] || return 0
  mkdir -p "$1"
  ln -sf /usr/bin/python3 "$1/python3"
  PATH=$1:$PATH
}

# Ruby, PHP and Java with their test runners. Debian's Maven repository stands in for a mirror.
need_runtime_tools() {
  local plugins=/usr/share/maven-repo/org/apache/maven/plugins
  need 'ruby:has ruby' 'ruby-minitest:ruby -rminitest -e 1' 'ruby-rspec:ruby -rrspec -e 1' \
    'php-cli:has php' 'phpunit:has phpunit' 'composer:has composer' \
    'default-jdk-headless:has javac' 'maven:has mvn' 'junit4:test -d /usr/share/maven-repo/junit/junit/4.x' \
    "libsurefire-java:test -d $plugins/maven-surefire-plugin" \
    "libmaven-compiler-plugin-java:test -d $plugins/maven-compiler-plugin" \
    "libmaven-resources-plugin-java:test -d $plugins/maven-resources-plugin"
}

# Gitea, and GitHub's description of its API with a validator for it.
need_forge_tools() {
  local folder
  folder=$target/forge-tools/$(python3 -c 'import sys; print(sys.implementation.cache_tag)')
  if [ ! -e "$folder/ready" ]; then
    rm -rf "$folder"
    pip_install "$folder/python" openapi-schema-validator==0.6.3
    tar -xzf "$folder/$(npm pack --silent --pack-destination "$folder" @octokit/openapi@24.0.0)" -C "$folder" \
      --strip-components 2 package/generated/api.github.com.json
    touch "$folder/ready"
  fi
  export PATH=$PATH:$folder/gitea/bin NIGHTMEND_TEST_FORGE_TOOLS=$folder
  has gitea || need_prefix "$folder/gitea" gitea=1.25
}

# A WebSocket client that is not ours, and Schemathesis.
need_api_tools() {
  export NIGHTMEND_TEST_API_TOOLS
  NIGHTMEND_TEST_API_TOOLS=$target/api-tools/$(python3 -c 'import sys; print(sys.implementation.cache_tag)')
  [ ! -e "$NIGHTMEND_TEST_API_TOOLS/ready" ] || return 0
  uv pip install --quiet --compile-bytecode --python python3 --target "$NIGHTMEND_TEST_API_TOOLS" websockets==17.4 schemathesis==4.32.5
  touch "$NIGHTMEND_TEST_API_TOOLS/ready"
}

# Chromium, what drives it, and axe.
need_browser_tools() {
  local folder=$target/browser-tools
  local playwright=(env PLAYWRIGHT_BROWSERS_PATH="$folder/browsers" NODE_PATH="$folder/node_modules" node)
  need 'fonts-inter:test -d /usr/share/fonts/opentype/inter' 'fonts-dejavu-core:test -d /usr/share/fonts/truetype/dejavu'
  [ -e "$folder/ready" ] || npm install --silent --ignore-scripts --prefix "$folder" playwright-core@1.66.1 axe-core@4.14.1
  touch "$folder/ready"
  export NIGHTMEND_TEST_NODE_PATH=$folder/node_modules NIGHTMEND_TEST_CHROMIUM
  if has chromium || ! grep -qx ID=ubuntu /etc/os-release; then
    need 'chromium:has chromium'
    NIGHTMEND_TEST_CHROMIUM=$(command -v chromium)
  else
    # Ubuntu packages it only as a snap.
    NIGHTMEND_TEST_CHROMIUM=$("${playwright[@]}" -p 'require("playwright-core").chromium.executablePath()')
    [ -e "$NIGHTMEND_TEST_CHROMIUM" ] || "${playwright[@]}" "$folder/node_modules/playwright-core/cli.js" install --with-deps --no-shell chromium
  fi
}

# A Bolt and Cypher server, with its own Java.
need_bolt_tools() {
  local folder=$target/bolt-tools
  export NIGHTMEND_TEST_ARCADEDB=$folder/arcadedb_embedded
  [ ! -e "$folder/ready" ] || return 0
  pip_install "$folder" --no-deps arcadedb-embedded==26.10.2.post1
  chmod +x "$NIGHTMEND_TEST_ARCADEDB"/jre/bin/*
  touch "$folder/ready"
}

# llama.cpp's server, and a model that is large enough to test the wire format and nothing more.
need_llama_tools() {
  local folder=$target/llama-tools
  export PATH=$PATH:$folder/server/bin NIGHTMEND_TEST_LLAMA_MODEL=$folder/tiny.gguf
  has llama-server || need_prefix "$folder/server" 'llama.cpp=*=cpu*'
  [ ! -e "$NIGHTMEND_TEST_LLAMA_MODEL" ] || return 0
  say "Downloading the model that the tests use"
  pip_install "$folder/python" gguf==0.19.0 huggingface_hub==2.8.0
  HF_HUB_DISABLE_PROGRESS_BARS=1 PYTHONPATH=$folder/python python3 -B "$root/scripts/lib/tiny_model.py" "$NIGHTMEND_TEST_LLAMA_MODEL"
  rm -rf "$folder/python"
}

# Prometheus, Helm, a Kubernetes API server with its store, Compose, and a reader of OTLP that is not ours.
need_deploy_tools() {
  local folder=$target/deploy-tools
  need 'prometheus:has prometheus' 'man-db:has man'
  export PATH=$PATH:$folder/conda/bin:$folder/conda/libexec/docker/cli-plugins NIGHTMEND_TEST_DEPLOY_TOOLS=$folder
  [ ! -e "$folder/ready" ] || return 0
  uv pip install --quiet --python python3 --target "$folder/python" opentelemetry-proto==1.37.0
  if ! { has helm && has kube-apiserver && has etcd && has docker-compose; }; then
    need_prefix "$folder/conda" kubernetes-helm=4 kubernetes-server=1.34 etcd docker-compose
  fi
  touch "$folder/ready"
}

# The services that sandboxes start, and prefixes outside /usr with one of them, a newer Python and an old one.
need_environment_tools() {
  export NIGHTMEND_TEST_PREFIX=$target/environment-tools NIGHTMEND_TEST_OLD_PYTHON=$target/old-python
  need 'postgresql:ls /usr/lib/postgresql/*/bin/initdb' 'redis-server:has redis-server' \
    'mariadb-server-core:test -x /usr/sbin/mariadbd' 'mariadb-client-core:has mariadb'
  need_prefix "$NIGHTMEND_TEST_PREFIX" mongodb=6 python=3.12
  need_prefix "$NIGHTMEND_TEST_OLD_PYTHON" python=3.7
}
