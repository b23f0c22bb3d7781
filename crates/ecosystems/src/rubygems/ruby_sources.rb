# Prints where the operator's RubyGems and Bundler download from. It contacts nobody.
require "bundler"
require "json"

settings = Bundler.settings
keys = settings.all.grep(/\Amirror\./).grep_v(/fallback_timeout/)
mirrors = keys.to_h { |key| [key, settings[key].to_s] }
sources = Gem.sources.to_a
# A Gemfile names the default source, for which `gem sources` may have a stand-in.
(Gem.default_sources - sources).each { |url| mirrors["mirror.#{url}"] ||= sources.first }
sources = sources.map { |url| settings.mirror_for(url).to_s } + mirrors.values.compact

# Bundler may read a source's index from another host.
indexes = sources.map do |url|
  require "bundler/fetcher"
  fetcher = Bundler::Fetcher::Base.allocate
  fetcher.define_singleton_method(:remote_uri) { URI(url) }
  fetcher.fetch_uri.to_s
rescue StandardError, LoadError
  url
end

mirrors = mirrors.compact.transform_keys { |key| settings.key_for(key) }
puts JSON.generate(sources: (sources + indexes).uniq, mirrors: mirrors)
