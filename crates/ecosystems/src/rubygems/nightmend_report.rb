# Reports each RSpec or Minitest outcome as a line of JSON, however the runner was started.
# It requires nothing, since that would choose a gem's version before Bundler does.
module NightmendReport
  FOLDER = ENV["NIGHTMEND_REPORTS"]
  TOP = "#{Dir.pwd}/"
  APPEND = File.method(:write)
  NAME_OF = Module.instance_method(:name)

  def self.quote(text)
    text = text.to_s.dup.force_encoding("UTF-8").scrub
    %("#{text.gsub(/["\\\x00-\x1f]/) { |character| format('\u%04x', character.ord) }}")
  end

  def self.write(file, test, status, message)
    name = [file.to_s.delete_prefix(TOP).delete_prefix("./"), *test].join("::")
    line = %({"name":#{quote(name)},"status":"#{status}","message":#{quote(message)}}\n)
    APPEND.call("#{FOLDER}/#{Process.pid}.jsonl", line, mode: "a")
  rescue SystemCallError
    # Outside a test run there is no folder, and nobody to read it.
  end

  module ForMinitest
    def record(result)
      status = result.skipped? ? "skipped" : result.passed? ? "passed" : "failed"
      file = result.source_location.first if result.respond_to?(:source_location)
      holder = result.respond_to?(:klass) ? result.klass : result.class.name
      NightmendReport.write(file, [holder, result.name], status, result.failure&.message)
      super
    end
  end

  module ForRSpec
    { example_passed: "passed", example_failed: "failed", example_pending: "skipped" }.each do |event, status|
      define_method(event) do |example|
        file = example.metadata[:rerun_file_path] || example.file_path
        NightmendReport.write(file, example.full_description, status, example.exception&.message)
        super(example)
      end
    end

    def notify_non_example_exception(exception, context)
      file = context[/while loading (\S+)\./, 1]
      NightmendReport.write(file, nil, "broken", exception.message) if file
      super
    end
  end

  HOOKS = { "Minitest::CompositeReporter" => ForMinitest, "RSpec::Core::Reporter" => ForRSpec }.freeze

  # `ruby -r` loads a runner before this file.
  HOOKS.each { |name, hook| Object.const_get(name).prepend(hook) if Object.const_defined?(name) }
  TracePoint.new(:end) do |point|
    hook = HOOKS[NAME_OF.bind(point.self).call]
    point.self.prepend(hook) if hook
  end.enable
end
